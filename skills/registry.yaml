# The skills that can be named by id. `skilltrial run` with none named compares them all.
# docs/guides/skills.md describes the format. Being listed here says nothing of a skill's worth or safety.
skills:
  - id: superpowers
    name: Superpowers
    repo: obra/superpowers
    ref: main
    notes: Brainstorming, planning, test-first and debugging skills, announced by a start-up hook.
    install: { type: plugin }

  - id: karpathy
    name: Karpathy guidelines
    repo: multica-ai/andrej-karpathy-skills
    ref: main
    notes: One CLAUDE.md that asks for stated assumptions and small, simple changes.
    install: { type: instructions, path: CLAUDE.md }

  - id: mattpocock
    name: Matt Pocock's skills
    repo: mattpocock/skills
    ref: main
    notes: Skills for specifying, testing and reviewing. Many wait for the user to invoke them.
    install: { type: plugin }

  - id: agent-skills
    name: Addy Osmani's agent skills
    repo: addyosmani/agent-skills
    ref: main
    notes: Skills, commands and subagents for each stage from specification to release.
    install: { type: plugin }

  - id: ponytail
    name: Ponytail
    repo: DietrichGebert/ponytail
    ref: main
    notes: A Claude Code plugin from skillarena's registry.
    install: { type: plugin }

  - id: ecc
    name: ECC
    repo: affaan-m/ECC
    ref: main
    notes: A large plugin whose MCP servers need a network, so it runs only with --allow-broken ecc.
    install: { type: plugin }
