# Mistral Vibe. It needs Python 3.12 or later, which uv downloads if the image has none.
name: vibe
install: |
  export UV_TOOL_DIR=/opt/agents UV_TOOL_BIN_DIR=/usr/local/bin UV_PYTHON_INSTALL_DIR=/opt/python
  # Vibe pins one release of certifi, which some mirrors lack.
  echo certifi >overrides.txt
  uv tool install --python '>=3.12' --overrides overrides.txt mistral-vibe==3.0.3
command: vibe-acp
protocol: chat-completions
env:
  GATEWAY_KEY: "{{key}}"
files:
  ~/.vibe/config.toml: |
    active_model = "tested"
    enable_telemetry = false
    enable_update_checks = false
    disabled_tools = ["web_search", "web_fetch"]

    [[providers]]
    name = "gateway"
    api_base = "{{url}}/v1"
    api_key_env_var = "GATEWAY_KEY"

    [[models]]
    name = "{{model}}"
    provider = "gateway"
    alias = "tested"
skills: ~/.agents/skills
instructions: ~/.vibe/AGENTS.md
