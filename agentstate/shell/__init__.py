"""Reading shell text into the commands it would run and the paths it would write.

`syntax` parses the text, and `reader` follows the result as a shell would, with `words` for
expansion and `wrappers` and `writers` for what programs do. Nothing is ever executed.
"""
