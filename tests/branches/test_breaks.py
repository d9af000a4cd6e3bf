"""Merges that git makes cleanly, and that break."""

import pytest

from agentstate.branches import code
from tests.branches.scene import USERS, Scene

RENAMED = {"users.py": USERS.replace("get_user", "fetch_user")}
USE = {"api.py": "from users import get_user\n\nprint(get_user(1))\n"}


def breaks(scene, ours, theirs):
    for branch, files in (("one", ours), ("other", theirs)):
        scene.sh(branch, "git clean -fdq; git checkout -q .")
        scene.write(branch, files)
    board = scene.board()
    assert len(board["one"].breaks) == len(board["other"].breaks)
    return [each["what"] for each in board["other"].breaks]


@pytest.mark.parametrize(
    "line",
    [
        *("def thing(a):", "async def thing():", "class thing(Base):", "thing: int = 3"),
        *("export default async function* thing() {", "export const thing = 1", "type thing = A"),
        *("exports.thing = function () {", "export abstract class thing<T> {", "thing() {"),
        *("func thing() {", "func (s *Server) thing(a int) {", "func thing[T any](a T) {"),
        *("pub(crate) const fn thing() {", "pub struct thing {", "macro_rules! thing {"),
        *("static const char *thing(void)", "#define thing 4", "} thing;", "struct thing {"),
        *("static struct node *thing(int a)", "typedef int (*thing)(int);", "def self.thing"),
        *("public final class thing extends Base {", "fun <T> List<T>.thing() {", "sub thing {"),
    ],
)
def test_a_definition_is_recognised_in_many_languages(line):
    assert code.defined(line, "") == "thing"


@pytest.mark.parametrize(
    "line",
    [
        "    def thing():",
        "import thing",
        "thing(1)",
        "if thing(a):",
        "thing == 2",
        "return thing(1)",
    ],
)
def test_what_defines_no_top_level_name(line):
    assert code.defined(line, "") is None


def test_a_use_of_a_name_that_the_other_side_removed(scene):
    assert breaks(scene, RENAMED, USE) == ["get_user"]
    (found,) = scene.board()["other"].breaks
    assert found == {"with": "one", "kind": "name", "what": "get_user", "paths": [*USE, *RENAMED]}
    remarks = {"NEWS.md": "get_user is gone\n", "x.py": "# Formerly get_user.\n"}
    assert breaks(scene, RENAMED | remarks, {"api.py": 'print(f"{get_user(1)}")\n'}) == ["get_user"]
    assert breaks(scene, RENAMED, {"api.py": "for each in get_user(1):\n  pass\n"}) == ["get_user"]


def test_a_name_is_not_reported_if_nothing_would_break(scene):
    harmless = {
        "moved": (RENAMED | {"moved.py": "def get_user(): pass\n"}, USE),
        "local": ({"users.py": USERS.replace("found", "user")}, {"api.py": "print(found)\n"}),
        "defined again": (RENAMED, {"api.py": "def get_user(): pass\n", "b.py": "get_user()\n"}),
        "a variable": (RENAMED, {"api.py": "def f():\n  get_user = 1\n  return get_user\n"}),
        "in words": (RENAMED, {"api.py": '"""See\nget_user.\n"""\nx = "get_user"  # get_user\n'}),
        "other kinds of file": (RENAMED, {"a.md": "get_user()\n", "a.js": "get_user()\n"}),
    }
    for kind, sides in harmless.items():
        assert (kind, breaks(scene, *sides)) == (kind, [])


def test_an_import_settles_whose_name_it_is(box):
    defining = {"users.py": "class User: ...", "users.ts": "type User = 1", "a.rs": "struct User;"}
    scene = Scene(box, defining)
    renamed = {path: text.replace("User", "Account") for path, text in defining.items()}
    broken = [
        ("a.py", "from users import User\nroles = {User: 1}"),
        ("a.py", "import users\nfirst: users.User = load()"),
        ("a.py", "from users import *\ndef view(me=Depends(User)): ..."),
        ("a.ts", "import {\n  User,\n} from '@/models'\nconst me = row as User"),
        ("b.rs", "use project::User;\nimpl Display for User {}"),
    ]
    harmless = [
        ("a.py", "from django.contrib.auth.models import User\nUser()"),
        ("a.ts", "import User from './avatar'\nUser()"),
        ("a.py", "import discord\ndiscord.User()"),
        ("a.ts", "import { User } from 'firebase/auth'\nlet me: User"),
    ]
    for case in broken + harmless:
        assert (case, breaks(scene, renamed, dict([case]))) == (case, ["User"] * (case in broken))


def test_a_name_that_is_still_somewhere_in_the_tree_is_not_gone(box):
    group = "package a\n\nconst (\n\tFirst = iota\n\tSecond\n)\n"
    scene = Scene(box, {"users.py": USERS, "legacy.py": USERS, "a.go": group})
    assert breaks(scene, RENAMED, USE) == []
    removal, use = {"a.go": group.replace("\tSecond\n", "")}, {"b.go": "var x = Second\n"}
    assert breaks(scene, removal, use) == ["Second"]


def alembic(parent):
    return f"revision = 'x'\ndown_revision: str | None = {parent!r}\n"


def django(*parents):
    return f"class Migration:\n    dependencies = {list(parents)!r}\n"


def test_two_migrations_with_one_number_or_one_parent(scene):
    cases = [
        ("db/0005_a.sql", "", "db/5_b.sql", "", "number 5"),
        ("db/migration/V1_2__a.sql", "", "db/migration/V1.2__b.sql", "", "number 1.2"),
        ("migrations/07_a/up.sql", "", "migrations/07_b/up.sql", "", "number 7"),
        ("versions/3fa_a.py", alembic("9c"), "versions/3fb_b.py", alembic("9c"), "parent 9c"),
        (
            *("shop/migrations/0002_a.py", django(("shop", "0001_x"))),
            *("shop/migrations/0003_b.py", django(("shop", "0001_x")), "parent 0001_x"),
        ),
        (
            *("shop/migrations/0002_a.py", django(("auth", "0001_x"))),
            *("shop/migrations/0003_b.py", django(("auth", "0001_x")), None),
        ),
        ("versions/3fa_a.py", alembic("9c"), "versions/3fb_b.py", alembic("3fa"), None),
        ("reports/2024_sales.sql", "", "reports/2024_costs.sql", "", None),
        ("schema/012_a.sql", "", "schema/012_b.sql", "", "number 12"),
        ("a/migrations/0005_a.py", "", "b/migrations/0005_b.py", "", None),
        ("migrations/2026_01_05_1_a.php", "", "migrations/2026_01_05_2_b.php", "", None),
        ("migrations/0005_a.sql", "", "migrations/0005_a.sql", "", None),
        ("migrations/0002_404_page.py", "", "migrations/0002_b.py", "", "number 2"),
        ("db/changelog/002-a.xml", "", "db/changelog/002-b.xml", "", "number 2"),
        ("docs/migration/v2-api.md", "", "docs/migration/v2-cli.md", "", None),
        ("posts/2026-01-05-a.md", "", "posts/2026-01-05-b.md", "", None),
    ]
    for ours, text, theirs, other_text, expected in cases:
        found = breaks(scene, {ours: text}, {theirs: other_text})
        assert (ours, found) == (ours, [expected] if expected else [])
