#!@@SHELL@@
# agentstate puts this before a program while a broadcast holds one of its commands.
# Every name here starts with _as_, so that it changes no variable of the caller's.
_as_name=@@NAME@@ _as_here=@@HERE@@ _as_suspect=@@IS_SUSPECT@@ _as_aliases=@@HAS_ALIASES@@

_as_rest=$PATH: _as_others='' _as_real='' _as_passed=''
while [ -n "$_as_rest" ]; do
  _as_entry=${_as_rest%%:*} _as_rest=${_as_rest#*:}
  _as_file=${_as_entry:-.}/$_as_name
  if [ "$_as_file" -ef "$_as_here/$_as_name" ] || [ "$_as_entry" = "$_as_here" ]; then
    # What comes earlier may be another wrapper, which has just called this one.
    [ -n "$_as_passed" ] || _as_real='' _as_passed=yes
  else
    _as_others=$_as_others:$_as_entry
    [ -z "$_as_real" ] && [ -f "$_as_file" ] && [ -x "$_as_file" ] && _as_real=$_as_file
  fi
done
if [ -z "$_as_real" ]; then
  echo "$_as_name: command not found" >&2
  exit 127
fi

_as_is_value=''
for _as_word do
  case $_as_word in @@WORDS@@) _as_suspect=yes ;; esac
  # A subcommand that is not one of git's own may be an alias for a held one.
  [ -n "$_as_aliases" ] || continue
  case $_as_is_value$_as_word in
    -C | -c | --git-dir | --work-tree) _as_is_value=value: ;;
    value:* | -*) _as_is_value='' ;;
    @@COMMANDS@@) _as_aliases='' ;;
    *) _as_aliases='' _as_suspect=yes ;;
  esac
done

if [ -n "$_as_suspect" ]; then
  PATH=${_as_others#:} @@JUDGE@@ "$_as_name" "$@" </dev/null >/dev/null
  case $? in
    0) ;;
    @@HELD@@) exit 1 ;;
    *) if [ "$(PATH=/usr/bin:/bin date +%s)" -lt @@UNTIL@@ ]; then
      echo "agentstate: a hold may cover this $_as_name command, and could not be checked." \
        'Ask the user to run `agentstate doctor`.' >&2
      exit 1
    fi ;;
  esac
fi

# A version manager's shim looks along PATH for the program, and would find this one again.
case $_as_real in */shims/* | */.volta/* | */ccache/*) PATH=${_as_others#:} ;; esac
exec "$_as_real" "$@"
