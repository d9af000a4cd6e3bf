# shellcheck shell=sh
# What the Claude Code plugin does for every hook. hooks.json sources this with the event's name
# as $1, and exits 0 if it returns.

event=$1

case ${AGENTSTATE_DISABLE-} in 1 | true | yes | on) return ;; esac

# Where `agentstate install` has run, its hooks do the work. The settings files are asked, and not
# a marker of ours, so that this ends however those hooks are taken out.
if grep -qsF -e 'agentstate_hook.main()' -e '/agentstate_hook.sh\"' \
  "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/settings.json" \
  "${CLAUDE_PROJECT_DIR:-.}/.claude/settings.json" \
  "${CLAUDE_PROJECT_DIR:-.}/.claude/settings.local.json"; then
  return
fi

home=${AGENTSTATE_HOME:-$HOME/.agentstate}
case $home in \~/*) home=$HOME/${home#??} ;; esac
launcher=$home/agentstate_hook.sh

# The launcher replaces this shell, and returns only if its interpreter or its package is gone.
set -- claude
[ -r "$launcher" ] && . "$launcher"

if command -v agentstate >/dev/null; then
  agentstate install --launcher-only </dev/null >/dev/null 2>&1
  [ -r "$launcher" ] && . "$launcher"
  advice='`agentstate install --launcher-only` failed. Run it to see why.'
else
  advice='the agentstate command is not on PATH. In a checkout of its repository, run `pipx install .` or `uv tool install .`'
fi

if [ "$event" = SessionStart ]; then
  printf '{"systemMessage": "The agentstate plugin is doing nothing: %s"}\n' "$advice"
fi
