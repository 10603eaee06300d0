"""`acl lsp` as a process, driven by pygls' client as an editor would drive it."""

import asyncio
import os
import select
import shutil
from contextlib import closing

import pytest

types = pytest.importorskip("lsprotocol.types")
LanguageClient = pytest.importorskip("pygls.lsp.client").LanguageClient


class Editor:
    def __init__(self, folder, *options):
        self.folder, self.texts = folder, {}
        self.loop = asyncio.new_event_loop()
        self.client = LanguageClient("test", "1")
        self.published = {}

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def remember(params):
            self.published[params.uri] = params.diagnostics

        self.wait(self.client.start_io("acl", "lsp", *options))
        self.wait(self.client.initialize_async(types.InitializeParams(types.ClientCapabilities())))
        self.client.initialized(types.InitializedParams())

    def wait(self, answer):
        return self.loop.run_until_complete(asyncio.wait_for(answer, 120))

    def uri(self, name):
        return (self.folder / name).as_uri()

    def type(self, name, text):
        if name in self.texts:
            document = types.VersionedTextDocumentIdentifier(version=2, uri=self.uri(name))
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        else:
            item = types.TextDocumentItem(self.uri(name), name[-3:], 1, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        self.texts[name] = text
        return self.problems(name)

    def problems(self, name):
        self.ask("hover", name, "")  # answered after everything sent before it
        found = self.published[self.uri(name)]
        return [(each.range.start.line, each.range.start.character, each.message) for each in found]

    def ask(self, what, name, after):
        before = self.texts[name][: self.texts[name].rindex(after) + len(after)]
        position = types.Position(before.count("\n"), len(before.rpartition("\n")[2]))
        kind = getattr(types, f"{what.title()}Params")
        params = kind(text_document=types.TextDocumentIdentifier(self.uri(name)), position=position)
        return self.wait(getattr(self.client, f"text_document_{what}_async")(params))

    def completions(self, name, after):
        return {item.label: item for item in self.ask("completion", name, after)}

    def formatted(self, name):
        document = types.TextDocumentIdentifier(self.uri(name))
        params = types.DocumentFormattingParams(document, types.FormattingOptions(2, True))
        return self.wait(self.client.text_document_formatting_async(params))

    def close(self):
        self.wait(self.client.shutdown_async(None))
        self.client.exit(None)
        self.wait(self.client.stop())
        self.loop.close()


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    with closing(Editor(tmp_path_factory.mktemp("project"), "--run-drivers")) as editor:
        yield editor


def test_acl_errors_come_and_go_as_you_type(editor):
    [(line, column, message)] = editor.type(
        "a.acl", "(define-control-program a\n  (wait-until (< sonr-3 500)))"
    )
    assert (line, column) == (1, 17)
    assert "sonar-3" in message
    assert editor.type("a.acl", "(define-control-program a\n  (wait-until (< sonar-3 500)))") == []


def test_acl_completion_hover_and_definition(editor):
    text = "; Creeps up.\n(define-control-program (creep gap) (wait gap))\n"
    text += "(define-control-program b (CREEP 1) foveate)"
    assert editor.type("b.acl", text) == []
    assert editor.ask("hover", "b.acl", "(CRE").contents.value == "(creep gap)\n\nCreeps up."
    assert editor.ask("definition", "b.acl", "(CRE").range.start == types.Position(1, 25)
    assert editor.ask("definition", "b.acl", "fov").uri.endswith("pioneer/library.acl")
    assert len(editor.type("b.acl", text + "\n(define-control-program c (with-t")) == 1
    offered = editor.completions("b.acl", "(with-t")
    assert {"with-timeout", ":at-most", "else", "sonar-3", "move", "gripper-up", "creep"} <= offered.keys()
    assert offered["with-timeout"].text_edit.range.start == types.Position(3, 27)


def test_the_clauses_of_a_test_are_offered_only_beside_tests(editor):
    program = "(define-control-program a (wait 1))\n"
    editor.type("t.acl", program)
    assert "seeds" not in editor.completions("t.acl", "(wai")
    editor.type("t.acl", f"{program}(define-test t (outcome success) (see")
    assert {"seeds", "given", "expect"} <= editor.completions("t.acl", "(see").keys()
    assert editor.ask("hover", "t.acl", "(outc").contents.value.startswith("(outcome OUTCOME VALUE...)")


@pytest.mark.parametrize(
    ("clauses", "blamed", "message"),
    [
        ("(seed 1)", "(seed", "did you mean seeds"),
        ("(at 0 (given (sonr-3 1)))", "sonr", "did you mean sonar-3"),
        ("(run b) (outcome success)", "slip", "has no program b"),
        ('(robot "sim:pioner") (outcome success)', "sim:pioner", "sim:pioneer"),
        ('(holds "always(bump ==)")', ')")', "expected"),
    ],
)
def test_a_slip_in_a_test_is_shown(editor, clauses, blamed, message):
    test = f"(define-test slip {clauses})"
    [found] = editor.type("slip.acl", f"; robot: sim:pioneer\n(define-control-program a (wait 1))\n{test}")
    assert found[:2] == (2, test.index(blamed)) and message in found[2]


def test_the_robot_of_a_test_stands_in_for_a_comment(editor):
    test = '(define-test t (robot "sim:ball") (seeds 1) (outcome success))'
    assert editor.type("ball.acl", f"(define-control-program a (launch 1 1 1))\n{test}") == []


def test_a_metric_is_checked_against_the_log(editor):
    (editor.folder / "laps.csv").write_text("time,speed\n0,1\n")
    assert editor.type("m.qsl", "# log: laps.csv\nmetric top = max_over(speed)") == []
    [(line, column, message)] = editor.type("m.qsl", "# log: laps.csv\nmetric top = max_over(sped)")
    assert (line, column) == (1, 22)
    assert "speed" in message


def test_a_comment_names_the_robot(editor):
    (editor.folder / "tank.csv").write_text("time,level\n0,1\n")
    program = "(define-control-program fill (wait-until (> level 3)))"
    assert editor.type("fill.acl", f"; robot: replay:tank.csv\n{program}") == []
    [(line, column, message)] = editor.type("fill.acl", f"; robot: rplay:tank.csv\n{program}")
    assert (line, column) == (0, 9)
    assert "unknown robot" in message


def test_qsl_is_checked_against_the_log_that_it_names(editor):
    (editor.folder / "run.csv").write_text("time,TRANS-VEL,battery %\n0,1,2\n")
    [(line, column, message)] = editor.type("c.qsl", '# log: run.csv\nformula f = "😀" == "" or trans_vl < 1')
    assert (line, column) == (1, 26)  # the editor counts UTF-16 units
    assert "did you mean" in message
    offered = editor.completions("c.qsl", "formula f = ")
    assert {"TRANS_VEL", "`battery %`", "touches", "eventually", "rcc8", "rate"} <= offered.keys()


def test_qsl_completes_the_fields_of_a_quantifiers_variable(editor):
    (editor.folder / "run.jsonl").write_text('{"t": 0, "tracks": [{"id": 1, "parts": [{"mass": 2}]}]}\n')
    text = "# log: run.jsonl\nformula f = all(p in tracks: any(q in p.parts: q.mas > 1))"
    [(line, column, message)] = editor.type("q.qsl", text)
    assert (line, column) == (1, 47)
    assert "did you mean tracks.parts.mass" in message
    assert {"p.id", "q.mass", "where", "mean_over"} <= editor.completions("q.qsl", "formula f = ").keys()


def test_qsl_follows_unsaved_files_that_it_uses(editor):
    editor.type("limits.qsl", "# The fastest allowed.\nrelation slow(v) = v < 1")
    assert editor.type("d.qsl", 'use "limits.qsl"\nformula f = always(slow(x) and on(a, b))') == []
    assert editor.ask("hover", "d.qsl", "slo").contents.value.endswith("The fastest allowed.")
    assert editor.ask("definition", "d.qsl", "slo").uri == editor.uri("limits.qsl")
    assert editor.ask("definition", "d.qsl", "and o").uri.endswith("standard/relations.qsl")
    assert "later row" in editor.ask("hover", "d.qsl", "alw").contents.value
    editor.type("limits.qsl", "relation slow(v, w) = v < w")
    assert editor.problems("d.qsl") == [(1, 19, "slow takes 2 arguments, not 1")]


def test_formatting(editor):
    editor.type("e.qsl", "formula f=x<1 # why")
    [edit] = editor.formatted("e.qsl")
    assert (edit.new_text, edit.range.end) == ("formula f = x < 1  # why\n", types.Position(0, 19))
    editor.type("e.acl", "(define   limit  5)")
    assert editor.formatted("e.acl")[0].new_text == "(define limit 5)\n"
    editor.type("e.acl", "(define limit")
    assert editor.formatted("e.acl") is None


def test_the_shipped_programs_show_no_error(editor, programs):
    shutil.copytree(programs, editor.folder / "programs")
    shown = {
        path.name: problems
        for path in (editor.folder / "programs").rglob("*.[aq][cs]l")
        if (problems := editor.type(str(path), path.read_text()))
    }
    assert shown == {}


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_byte_order_mark_and_other_line_endings_change_nothing(editor, newline):
    assert editor.type("bom.qsl", f"\ufeffformula f = x < 1{newline}") == []
    text = f"\ufeff; robot: sim:ball{newline}(define-control-program a (launch 1 1 zzz))"
    assert editor.type("bom.acl", text) == [(1, 38, "unknown sensor or name zzz")]
    editor.type("lines.qsl", f"const a = 1{newline}const b = 2{newline}")
    assert editor.formatted("lines.qsl") == ()


def test_a_form_feed_does_not_shift_the_cursor(editor):
    editor.type("page.acl", "; one\f\n\n(define-control-program a foveate)")
    assert editor.ask("hover", "page.acl", "fov").contents.value.startswith("(foveate)")


def test_a_robot_of_ones_own_and_its_library(editor, programs):
    folder = shutil.copytree(programs / "robots" / "rover", editor.folder / "my rover")
    text = "; robot: serial:my rover/robot.toml\n(define-control-program a drive-to-wall)"
    assert editor.type("own.acl", text) == []
    assert editor.ask("definition", "own.acl", "drive-to").uri == (folder / "library.acl").as_uri()
    (folder / "library.acl").write_text("(define")
    [(line, column, message)] = editor.type("own.acl", text)
    assert (line, column) == (0, 9)
    assert "library.acl:1:" in message
    (folder / "robot.toml").unlink()
    assert editor.type("own.acl", text) == [
        (0, 9, "cannot read my rover/robot.toml: No such file or directory")
    ]


def test_a_file_in_a_folder_that_is_not_there_yet(editor):
    assert editor.type("later/new.acl", "; robot: sim:ball\n(define-control-program a (launch 1 1 1))") == []


def test_devices_and_pipes_are_never_read(editor):
    controller, terminal = os.openpty()  # reading either would hang the server
    os.mkfifo(pipe := editor.folder / "pipe.acl")
    port = os.ttyname(terminal)
    for robot in ("serial", "ros2", "replay", "sim:pioneer"):
        assert len(editor.type("port.acl", f"; robot: {robot}:{port}\n")) == 1
    assert editor.type("port.acl", f"; robot: pioneer:{port}\n") == []
    assert len(editor.type("port.acl", f'(load "{pipe}")')) == 1
    assert len(editor.type("port.qsl", f'# log: {port}\nuse "{port}"')) == 2
    assert select.select([controller], [], [], 0)[0] == []
    os.close(controller)
    os.close(terminal)


def test_only_the_first_hundred_problems_are_shown(editor):
    assert len(editor.type("many.acl", f"(define-control-program a {'zzz ' * 150})")) == 100


def test_opening_a_file_runs_no_code_by_default(tmp_path):
    (tmp_path / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    program = "(define-control-program main (wait 1))"
    files = {
        "comment.acl": f"; robot: theirs.py:Theirs\n{program}",
        "clause.acl": f'; robot: sim:pioneer\n{program}(define-test t (robot "theirs.py:Theirs") (at 0))',
        "comment.qsl": "# robot: theirs.py:Theirs\nformula f = true",
    }
    with closing(Editor(tmp_path)) as editor:
        for name, text in files.items():
            [(_, _, message)] = editor.type(name, text)
            assert "--run-drivers" in message
    assert not (tmp_path / "ran").exists()


def test_a_driver_that_prints_or_raises_does_not_break_the_server(editor):
    (editor.folder / "noisy.py").write_text(
        "import os\n"
        "from acl import Robot\n"
        "from runtime.drivers import Driver\n"
        "print('loading', end='', flush=True)\n"
        "os.write(1, b'a banner from C')\n"
        "class Noisy(Driver):\n"
        "    robot, period = Robot(sensors=['x']), 0.1\n"
        "    open = read = write = print\n"
        "    def __init__(self, argument, options):\n"
        "        self.port = int(argument)\n"
    )
    program = "\n(define-control-program main (wait-until (> x 1)))"
    assert editor.type("noisy.acl", "; robot: noisy.py:Noisy:80" + program) == []
    [(line, _, message)] = editor.type("noisy.acl", "; robot: noisy.py:Noisy" + program)
    assert line == 0
    assert "ValueError" in message
