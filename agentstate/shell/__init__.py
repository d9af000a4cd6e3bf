"""Reading shell text into the commands it would run and the paths it would write.

`quoting` sets quoted text aside, `syntax` parses the rest, and `reader` follows the result as a
shell would, with `words` for expansion and `wrappers` and `writers` for what programs do. Nothing
is ever executed.
"""
