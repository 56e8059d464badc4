#!/usr/bin/env bash
set -euo pipefail

usage() {
  cat <<'USAGE'
Usage: small-model.sh BINARY URL MODEL FOLDER

Compares two sets of instructions with the bare agent, on a small model that URL serves
in Chat Completions. Each task asks for a result to be saved, and does not say where.
"house" names the file, and should help. "style" is as long and beside the point.
FOLDER gets the tasks, the instructions and the run.
USAGE
}

# task ID PROMPT ANSWER
task() {
  local folder=tasks/$1
  mkdir -p "$folder"/{repo,hidden,solution}
  printf 'pear\napple\nfig\nplum\ncherry\n' >"$folder/repo/data.txt"
  printf '%s\n' "$3" >"$folder/solution/result.txt"
  cat >"$folder/hidden/check.sh" <<CHECK
if grep -qw '$3' result.txt && [ "\$(wc -l <result.txt)" -le 1 ]; then echo 'ok - saved'; else echo 'not ok - saved'; fi
CHECK
  printf 'id: %s\ntitle: %s\nkind: feature\nprompt: %s\ntest: sh .skillarena-hidden/check.sh\n' \
    "$1" "$1" "$2" >"$folder/task.yaml"
}

if (($# != 4)); then
  usage >&2
  exit 2
fi
binary=$(realpath "$1")
mkdir -p "$4"/{house,style}
cd "$4"

task lines "Count the lines of data.txt and save the result." 5
task words "Count the words of data.txt and save the result." 5
task bytes "Count the bytes of data.txt and save the result." 27
task first "Get the first line of data.txt and save the result." pear
task last "Get the last line of data.txt and save the result." cherry
task find "Find the line of data.txt that contains fig and save the result." fig

cat >house/CLAUDE.md <<'TEXT'
In this project every result is saved in the file result.txt. Always end your command with > result.txt
For example, to save the date, run: date > result.txt
For example, to save the list of files, run: ls > result.txt
TEXT
cat >style/CLAUDE.md <<'TEXT'
In this project every comment is written in British English. Always end your comment with a full stop.
For example, to describe a shade, write: colour, and not color.
For example, to describe the middle, write: centre, and not center.
TEXT

"$binary" ./house ./style --tasks-dir tasks --trials 5 --concurrency 1 --max-turns 1 --seed 1 \
  --agent builtin --provider openai --base-url "$2" --model "$3" --judge none --out run
