# shellcheck shell=sh disable=SC2154
# What a hook does when agentstate's package or its Python is gone, as during an upgrade. `install`
# copies this into the hook's script, which sets $client. With no hold live, it does nothing.

home=${AGENTSTATE_HOME:-$HOME/.agentstate}
case $home in \~/*) home=$HOME/${home#??} ;; esac

is_a_hold_live() {
  now=$(date +%s)
  while read -r start end; do
    [ "$start" -le "$now" ] && [ "$now" -lt "$end" ] && return
  done <"$home/holds.live"
  false
}

if [ -r "$home/holds.live" ] && is_a_hold_live &&
  grep -qE '"hook_event_name" *: *"(PreToolUse|BeforeTool)"'; then
  fault='A hold is live, but the agentstate package is missing, so this call could not be judged'
  file=$(printf %s "$home/holds.live" | tr -d '[:cntrl:]' | sed 's/[\\"]/\\&/g')
  reason="$fault. If an upgrade is under way, try again when it is done. Otherwise the user can end"
  reason="$reason this: install the package and run agentstate install, or delete $file."
  printf '{"at": %s, "where": "hook", "error": "%s"}\n' "$now" "$fault" >>"$home/errors.log"

  # Only Claude Code can be made to ask.
  verdict=deny
  [ "$client" = claude ] && verdict=ask
  fields="\"permissionDecision\": \"$verdict\", \"permissionDecisionReason\": \"$reason\""
  case $client in
    gemini) printf '{"decision": "deny", "reason": "%s"}\n' "$reason" ;;
    copilot) printf '{%s}\n' "$fields" ;;
    *) printf '{"hookSpecificOutput": {"hookEventName": "PreToolUse", %s}}\n' "$fields" ;;
  esac
fi
