# A model for the built-in agent that answers rightly only if a skill's text has told it the count.
version: 1
rules:
  - when: ["forty-two reeds"]
    replies:
      - run: echo 42 >answer; echo '::error::by the agent' | tee 'odd:name.txt'
      - say: "::error::by the model"
  - when: ["takes its time"]
    replies:
      - {say: Finished., delayMs: 60000}
  - replies:
      - say: I could not work it out.
