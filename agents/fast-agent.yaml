# fast-agent. It needs Python 3.12 or later, which uv downloads if the image has none.
name: fast-agent
install: |
  export UV_TOOL_DIR=/opt/agents UV_TOOL_BIN_DIR=/usr/local/bin UV_PYTHON_INSTALL_DIR=/opt/python
  uv tool install --python '>=3.12' fast-agent-mcp==0.10.48
command: >
  fast-agent-acp --shell --model generic.{{model}} --workspace {{workspace}}
  --home {{home}}/.fast-agent --skills-dir {{home}}/skills
# It reports only the commands that its client runs.
terminal: true
protocol: chat-completions
env:
  GENERIC_BASE_URL: "{{url}}/v1"
  GENERIC_API_KEY: "{{key}}"
skills: ~/skills
instructions: AGENTS.md
