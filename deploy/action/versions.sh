# The part of prepare.sh that takes a skill's two versions from git.
# Its messages are Markdown, with backquotes.
# shellcheck shell=bash disable=SC2016

in_repository() { git -C "$repository" "$@"; }

# Sets $repository, and $skill to the skill's path in it with links followed.
locate_skill() {
  local real holder
  real=$(realpath -m -- "$INPUT_SKILL")
  [[ $real/ == "$(pwd -P)"/* ]] || fail '`skill` leads outside the workspace.'
  holder=$real
  until [[ -d $holder ]]; do holder=$(dirname "$holder"); done
  repository=$(git -C "$holder" rev-parse --show-toplevel) ||
    fail '`skill` is not in a git checkout. Run `actions/checkout` first.'
  skill=$(realpath -m --relative-to="$repository" -- "$real")
  # Such a file stands for its folder.
  if [[ $(basename -- "${skill,,}") == skill.md ]]; then skill=$(dirname -- "$skill"); fi
}

# Sets $base to the commit that the checkout differs from by this pull request alone.
find_base() {
  local parents
  if [[ $INPUT_BASE ]]; then
    base=$INPUT_BASE
  else
    # A shallow clone hides a commit's parents from all but cat-file.
    mapfile -t parents < <(in_repository cat-file commit HEAD | sed -n '/^$/q; s/^parent //p')
    if [[ ${parents[1]-} == "$(event .pull_request.head.sha)" ]]; then
      # The event's own base may be older than the one that GitHub merged with.
      base=${parents[0]}
    else
      base=$(in_repository merge-base --end-of-options HEAD "$(event .pull_request.base.sha)") ||
        fail "The checkout is not the pull request's merge commit, so it needs \`fetch-depth: 0\`."
    fi
  fi
  base=$(in_repository rev-parse --quiet --verify --end-of-options "$base^{commit}") ||
    fail 'The checkout lacks the base commit. Give `actions/checkout` a `fetch-depth` of 2, or with `base`, of 0.'
}

# kind_in COMMIT: prints what the skill is there, or nothing if it is absent.
kind_in() {
  local entry=040000
  if [[ $skill != . ]]; then entry=$(in_repository ls-tree "$1" -- ":(literal)$skill") || return; fi
  case $entry in
    '') ;;
    040000*) echo folder ;;
    100*) echo file ;;
    *) echo other ;;
  esac
}

# Prints the tasks' path in the repository, if they are a part of folder $1.
tasks_within() {
  local tasks
  [[ $INPUT_TASKS_DIR ]] || return 0
  tasks=$(realpath -m -- "$INPUT_TASKS_DIR")
  if [[ -d $tasks/evals && $tasks == "$(realpath -m "$repository/$1")" ]]; then tasks+=/evals; fi
  if [[ $tasks == "$(realpath -m "$repository/$1")"/* ]]; then echo "${tasks#"$repository"/}"; fi
}

# Adds an instructions file to $watched, and all that it may import with `@PATH`.
watch_imports() {
  local seen import
  for seen in "${watched[@]}"; do
    if [[ $seen == ":(literal)$1" ]]; then return; fi
  done
  watched+=(":(literal)$1")
  [[ -f $repository/$1 ]] || return 0
  while read -r import; do
    import=$(realpath -m --relative-to="$repository" "$repository/$(dirname -- "$1")/$import")
    if [[ $import != ..* && ! -d $repository/$import ]]; then watch_imports "$import"; fi
  done < <(grep -aoP '@\K[^\s`]+' "$repository/$1" | sed 'p; s/[[:punct:]]*$//')
}

# copy_version COMMIT LABEL: adds that version to $arms, where LABEL becomes a part of its id.
# Both versions are copied this way, so that nothing but the commit tells them apart.
copy_version() {
  local tree=$WORK/tree copy
  copy=$WORK/$2/$(basename "$(realpath -m "$repository/$folder")")
  mkdir -p "$tree" "$WORK/$2"
  GIT_INDEX_FILE=$WORK/$2.index in_repository --work-tree="$tree" restore --ignore-skip-worktree-bits \
    --source="$1" --worktree -- ":(literal)$folder" ${tasks:+":(exclude,literal)$tasks"}
  mv "$(realpath "$tree/$folder")" "$copy"
  rm -rf "$tree"
  if [[ $folder == "$skill" ]]; then arms+=("$copy"); else arms+=("$copy/${skill##*/}"); fi
}

# Sets $arms to the changed skill and its base version, or skips the run.
choose_versions() {
  local base now before folder=$skill tasks watched=()
  find_base
  now=$(kind_in HEAD)
  before=$(kind_in "$base")
  case $now/$before in
    /) fail 'Git has nothing at the path of `skill`, in this commit or in the base.' ;;
    /*) skip deleted 'This change deletes the skill.' ;;
    folder/ | file/ | folder/folder | file/file) ;;
    *) fail '`skill` must be a folder in both versions, or a plain file in both.' ;;
  esac

  if [[ $now == file ]]; then
    folder=$(dirname -- "$skill")
    watch_imports "$skill"
  else
    watched=(":(literal)$skill")
  fi
  # skilltrial keeps the tasks out of a skill by their path, which the copies do not share.
  tasks=$(tasks_within "$folder")
  watched+=(${tasks:+":(exclude,literal)$tasks"})
  if in_repository diff --quiet "$base" HEAD -- "${watched[@]}"; then
    skip unchanged 'The skill is the same as its base version.'
  fi
  if [[ $(in_repository status --porcelain --ignored -- "${watched[@]}") ]]; then
    tell warning 'The skill is tested as it was committed, without what earlier steps added or changed.'
  fi

  arms=()
  copy_version HEAD head
  if [[ $before ]]; then
    copy_version "$base" base
    echo "The base version is that of commit $base."
  else
    tell notice 'The skill is new, so it is compared only with no skill.'
  fi
}
