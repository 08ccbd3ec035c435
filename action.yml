name: mcp-smoke
description: Will Claude, ChatGPT, MCPJam and Gemini connect to this MCP server, and if not, whose fault is it?
branding:
  icon: activity
  color: green

inputs:
  url:
    description: The MCP endpoint. Without it, `url` in smoke.toml.
  profiles:
    description: Clients to imitate, separated by commas.
  config:
    description: The path of a smoke.toml.
  baseline:
    description: A baseline. The step then fails only if something got worse.
  wait:
    description: Seconds to wait for a fresh deploy to answer.
  read-bearer:
    description: The token of the read scope.
  write-bearer:
    description: The token of the write scope.
  admin-bearer:
    description: The token of the admin scope.
  enable-writes:
    description: Whether to send the dry-run write probes.
    default: "false"
  args:
    description: Further arguments of `mcp-smoke run`, one to a line.
  reports:
    description: The folder for report.json, report.html, junit.xml and interop.jsonl.
    default: mcp-smoke-reports

outputs:
  outcome:
    description: pass, fail, error or incomplete, as the exit code says.
    value: ${{ steps.run.outputs.outcome }}

runs:
  using: composite
  steps:
    - name: Install mcp-smoke
      shell: bash
      env:
        RELEASE_REPOSITORY: ${{ github.action_repository }}
        RELEASE_TAG: ${{ github.action_ref }}
        GH_TOKEN: ${{ github.token }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action/install.sh"
    - name: Run mcp-smoke
      id: run
      shell: bash
      env:
        INPUT_URL: ${{ inputs.url }}
        INPUT_PROFILES: ${{ inputs.profiles }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_WAIT: ${{ inputs.wait }}
        INPUT_READ_BEARER: ${{ inputs.read-bearer }}
        INPUT_WRITE_BEARER: ${{ inputs.write-bearer }}
        INPUT_ADMIN_BEARER: ${{ inputs.admin-bearer }}
        INPUT_ENABLE_WRITES: ${{ inputs.enable-writes }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_REPORTS: ${{ inputs.reports }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action/run.sh"
