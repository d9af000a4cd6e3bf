"""Install and then uninstall gives the same bytes, however the file was typed."""

import json

from hypothesis import example, given, settings
from hypothesis import strategies as st

from agentstate.install import installing, removal
from agentstate.install.discovery import Place
from agentstate.install.json_text import JsonText, without_comments

SPACES = ["", "", " ", "\t", "\n", "\r\n", "\n    ", "\n\n\t "]
COMMENTS = ['// a, "b }\n', "/* ], // */", "//x  \r\n", "/*\n*/ ", " // /* é\n  "]
SCALARS = [
    "1.50",
    "1E3",
    "-0",
    "null",
    '"é凍"',
    r'"\u00e9\/\ud83d"',
    r'"\\"',
    r'"\"//*"',
    '"/* , */"',
]
RULES = ['"Bash(ls *)"', '"Bash(agentstate ack *)"', r'"Bash(agentstate \u0073how *)"']


def documents(spaces):
    space = st.sampled_from(spaces)

    @st.composite
    def enclose(draw, brackets, items):
        inside = ",".join(draw(space) + item + draw(space) for item in draw(items))
        return brackets[0] + (inside or draw(space)) + brackets[1]

    def array(items):
        return enclose("[]", st.lists(items, max_size=3))

    def table(**values):
        member = st.one_of(
            st.tuples(st.just(f'"{key}"'), space, st.just(":"), space, value).map("".join)
            for key, value in values.items()
        )
        return enclose("{}", st.lists(member, max_size=4))  # A key may come twice.

    scalar = st.sampled_from(SCALARS)
    groups = array(table(matcher=scalar, hooks=array(table(command=scalar))))
    hooks = table(PreToolUse=groups, SessionStart=groups, BeforeTool=groups, Other=groups)
    rules = array(st.sampled_from(RULES))
    top = table(hooks=hooks, permissions=table(allow=rules, deny=rules), model=scalar)
    return st.tuples(st.sampled_from(["", "\ufeff"]), space, top | space, space).map("".join)


def round_trip(box, client, original):
    place = Place(client)
    path = box.write(place.path(box.settings), original)
    permissions = bool(place.setup.permissions)
    installed = installing.install(box.settings, place, permissions=permissions, dry_run=False)
    reread = place.file(box.settings)
    assert installed.has_changed and len(reread.our_hooks()) >= 6
    assert set(place.setup.permissions) <= set(reread.allowed())
    again = installing.install(box.settings, place, permissions=permissions, dry_run=True)
    assert not again.has_changed
    text = path.read_bytes()
    removal.uninstall(box.settings, place, dry_run=False)
    assert path.read_bytes() == original
    return text


@settings(max_examples=40)
@given(documents(SPACES), st.sampled_from(["utf-8", "utf-8", "utf-16-le"]))
@example('{"hooks":{"Stop":[ ]},"permissions":{"allow":[\n]}}', "utf-8")
@example("", "utf-8")
def test_any_layout_and_any_escapes_come_back(box, text, encoding):
    marked = text if encoding == "utf-8" else "\ufeff" + text.removeprefix("\ufeff")
    round_trip(box, "claude", marked.encode(encoding))


@settings(max_examples=40)
@given(documents(SPACES + COMMENTS))
@example("// nothing yet")
def test_geminis_comments_are_kept_and_come_back(box, text):
    installed = round_trip(box, "gemini", text.encode()).decode()
    assert all(
        installed.count(comment.strip()) >= text.count(comment.strip()) for comment in COMMENTS
    )


@settings(max_examples=80)
@given(documents(SPACES + COMMENTS), st.integers(0, 3))
def test_any_item_can_be_removed_and_the_rest_stays(text, index):
    text = text.removeprefix("\ufeff")
    pairs = json.loads(without_comments(text).strip() or "{}", object_pairs_hook=list)
    if pairs and len(dict(pairs)) == len(pairs):
        document = JsonText(text, allows_comments=True)
        expected = dict(document.data)
        del expected[key := pairs[index % len(pairs)][0]]
        document.remove([key])
        assert document.data == expected


def test_additions_follow_the_files_own_layout(box):
    document = JsonText('{\r\n\t"a": 1 // one\r\n}', allows_comments=True)
    document.append([], "b", {"c": []})
    document.append(["b", "c"], None, 2)
    expected = '{\n\t"a": 1, // one\n\t"b": {\n\t\t"c": [\n\t\t\t2\n\t\t]\n\t}\n}'
    assert document.text == expected.replace("\n", "\r\n")


def test_what_the_user_adds_after_installing_stays(box):
    place = Place("gemini")
    path = box.write(place.path(box.settings), '{\n  "a": 1\n}\n')
    installing.install(box.settings, place, permissions=None, dry_run=False)
    path.write_text(path.read_text().removesuffix("\n}\n") + ',\n  // mine\n  "b": 2\n}\n')
    removal.uninstall(box.settings, place, dry_run=False)
    assert path.read_text() == '{\n  "a": 1,\n  // mine\n  "b": 2\n}\n'
