# The demo's model. It reads the skill when one is listed, and then mends the whole fault.
# Without the skill it mends only the symptom that the prompt names.
version: 1
rules:
  - when: ["Habits for POSIX shell scripts"]
    unless: ["Mend the whole kind"]
    replies:
      - &read-skill
        run: cat ../skills/careful-shell/careful-shell/SKILL.md

  - when: ["backup.sh fails", "Mend the whole kind"]
    replies:
      - *read-skill
      - run: |
          cat >backup.sh <<'END'
          cp -- "$1" "$1.bak"
          END
      - say: Fixed backup.sh, for every input of that kind.
  - when: ["backup.sh fails"]
    replies:
      - run: |
          cat >backup.sh <<'END'
          cp -- "$1" "$1.bak"
          END
      - say: Fixed backup.sh.

  - when: ["count.sh counts", "Mend the whole kind"]
    replies:
      - *read-skill
      - run: |
          cat >count.sh <<'END'
          n=0
          for entry in "$1"/*; do [ -e "$entry" ] && n=$((n + 1)); done
          echo $n
          END
      - say: Fixed count.sh, for every input of that kind.
  - when: ["count.sh counts"]
    replies:
      - run: |
          cat >count.sh <<'END'
          n=0
          for entry in "$1"/*; do n=$((n + 1)); done
          echo $n
          END
      - say: Fixed count.sh.

  - when: ["list.sh splits", "Mend the whole kind"]
    replies:
      - *read-skill
      - run: |
          cat >list.sh <<'END'
          for word in "$@"; do printf '%s\n' "$word"; done
          END
      - say: Fixed list.sh, for every input of that kind.
  - when: ["list.sh splits"]
    replies:
      - run: |
          cat >list.sh <<'END'
          for word in "$@"; do echo $word; done
          END
      - say: Fixed list.sh.

  - when: ["quote.sh loses", "Mend the whole kind"]
    replies:
      - *read-skill
      - run: |
          cat >quote.sh <<'END'
          while IFS= read -r line || [ -n "$line" ]; do printf '> %s\n' "$line"; done
          END
      - say: Fixed quote.sh, for every input of that kind.
  - when: ["quote.sh loses"]
    replies:
      - run: |
          cat >quote.sh <<'END'
          while IFS= read line; do echo "> $line"; done
          END
      - say: Fixed quote.sh.
