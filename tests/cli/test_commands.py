import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from lexstore import analysis, ingest, query
from lexstore.cli.main import main
from lexstore.cli.sentence import decode_text

LEXSTORE = str(Path(sys.executable).with_name("lexstore"))
COMMANDS = {name: c for name, c in main.commands.items() if name != "ingest"}
COMMANDS |= {f"ingest {name}": command for name, command in main.commands["ingest"].commands.items()}
TASK = "SELECT token_id, alive > 3 AS label FROM nouns"
ONLY_IN_COMMANDS = ("store", "format", "output", "into", "plot", "replace", "yes", "leftovers", "text", "no_quoting")


def rows(result):
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example(cli, name):
    assert re.search(rf"Examples?.*:\n.*lexstore .*{name}", cli(*name.split(), "--help").stdout)


def test_the_list_of_commands_is_whole_at_80_columns():
    text = main.get_help(click.Context(main, terminal_width=78))
    assert max(map(len, text.splitlines())) <= 80
    assert not re.search(r"\.\.\.$", text.partition("Commands:")[2], re.MULTILINE)


def parameters_of(name):
    """Those of the function that a command wraps."""
    own = {"map": "map_features"}.get(name, name.replace(" ", "_"))
    function = next(getattr(module, own) for module in (query, analysis, ingest) if hasattr(module, own))
    parameters = dict(inspect.signature(function).parameters)
    if name == "decode":
        parameters = dict(inspect.signature(decode_text).parameters) | parameters
    return parameters


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"demo", "completion"}))
def test_options_have_the_names_and_defaults_of_their_function(name):
    parameters = parameters_of(name)
    for option in COMMANDS[name].params:
        if option.name not in ONLY_IN_COMMANDS:
            default = parameters[option.name].default
            stated = isinstance(option, click.Option) and re.search(r"\[(.*)\]$", option.help or "")
            if stated and default not in (None, ()):
                assert stated[1] in (str(default), "the best there is")


# A command for each that states a number as a default, though its function has None.
EXAMPLES = {
    "map": ["bert", "--targets", "SELECT token_id, alive, size FROM nouns"],
    "probe": ["bert", "--task", TASK],
    "explain": ["m", "bert", "--task", TASK],
    "ingest train": ["t", "text.txt", "--method", "sgns", "--min-count", "2", "--threads", "1", "--replace"],
}


def numbers_stated_for_none():
    for name, command in COMMANDS.items():
        for option in command.params:
            stated = re.search(r"\[(\d+)(?:, .*)?\]$|else (\d+)\]$", getattr(option, "help", None) or "")
            if stated and name not in ("demo", "completion") and parameters_of(name)[option.name].default is None:
                yield name, option.opts[-1], stated[1] or stated[2]


@pytest.mark.parametrize(("name", "flag", "number"), list(numbers_stated_for_none()))
def test_a_default_that_the_function_works_out_is_the_one_that_help_states(store, cli, sentences, name, flag, number):
    Path("text.txt").write_text("\n".join(sentences))
    if name == "explain":
        features = ", ".join(f"sin(token_id * {i}) AS f{i}" for i in range(1, 30))
        cli("map", "bert", "--targets", f"SELECT token_id, {features} FROM nouns", "--save", "m")

    def outcome(*more):
        printed = cli(*name.split(), *EXAMPLES[name], *more).stdout
        return cli("sql", "SELECT revision FROM spaces").stdout if name == "ingest train" else printed

    assert outcome() == outcome(flag, number) != outcome(flag, int(number) - 1)


def test_the_store_is_named_before_or_after_the_command_or_in_the_environment(cli, sample_store, monkeypatch):
    assert "no store" in cli("ls", fails=True).stderr
    expected = cli("-s", sample_store, "ls").stdout
    assert cli("ls", "--store", sample_store).stdout == expected
    monkeypatch.setenv("LEXSTORE", str(sample_store))
    assert cli("ls").stdout == expected
    assert "141 sentences" in expected


def test_results_go_to_standard_output_and_notes_to_standard_error(store, cli):
    result = cli("map", "bert@all", "--targets", "nouns", "--components", "2,3", "--format", "json")
    assert [(row["layer"], row["components"]) for row in rows(result)] == [(n, k) for n in range(4) for k in (2, 3)]
    assert "alive, size, concrete, pleasant" in result.stderr
    assert "grouped by lemma" in result.stderr


def test_the_shared_outlets(store, cli, tmp_path):
    select = "SELECT 'a b' AS word, 0.1::DOUBLE + 0.2 AS x"
    assert cli("sql", select, "--format", "tsv").stdout == "word\tx\na b\t0.30000000000000004\n"
    assert cli("sql", select, "-o", "out.csv", "--into", "kept").stdout == ""
    assert (tmp_path / "out.csv").read_text() == cli("sql", "FROM kept", "--format", "csv").stdout
    assert "--replace" in cli("sql", select, "--into", "kept", fails=True).stderr
    assert ".parquet" in cli("sql", select, "-o", "out.npy", fails=True).stderr
    cli("get", "bert", "nouns", "--into", "kept", "--replace")
    assert "FLOAT[24]" in cli("show", "kept").stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_an_option_that_takes_one_value_is_refused_when_given_twice(cli, name):
    for option in COMMANDS[name].params:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            twice = [option.opts[0], "1", option.opts[-1], "2"]
            assert f"{option.opts[-1]} is given 2 times" in cli(*name.split(), *twice, fails=True).stderr


def test_two_stores_are_refused_wherever_they_stand(cli):
    for arguments in (["-s", "a", "-s", "b", "ls"], ["-s", "a", "ls", "-s", "b"]):
        assert "--store is given 2 times" in cli(*arguments, fails=True).stderr


def test_an_option_takes_several_values(store, cli):
    spaced, repeated = (["--token", "2", "14"], ["--token", "2", "--token", "14"])
    assert cli("near", "bert", *spaced, "-k", "1").stdout == cli("near", "bert", *repeated, "-k", "1").stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ["map", "bert@all", "random", "--targets", "nouns", "--components", "2"],
        ["map", "bert", "--targets", "nouns", "--components", "1..4", "--by", "alive"],
        ["map", "bert", "static", "--targets", "nouns", "--method", "ridge"],
        ["map", "bert@all", "--targets", "nouns", "--components", "2", "--show", "features"],
        ["map", "bert", "--targets", "nouns", "--components", "2", "--show", "items"],
        ["probe", "bert@all", "--task", TASK],
        ["probe", "bert", "bert@1..2", "--task", TASK, "--show", "items"],
        ["decode", "m", "bert", "nouns", "--top", "1"],
        ["decode", "m", "--text", "A $5 seal_ sat."],
        ["contrast", "m", "bert", "nouns", "--by", "alive", "--levels", "5,1"],
        ["contrast", "m", "bert", "nouns", "--by", "size"],
        ["explain", "m", "bert", "--task", TASK, "--top", "2"],
        [
            "similarity",
            "bert@all",
            "SELECT *, 2 AS seal_id FROM nouns",
            "--key",
            "token_id",
            "--key",
            "seal_id",
            "--by",
            "alive",
        ],
    ],
)
def test_every_analysis_draws_itself(sample_store, cli, tmp_path, arguments):
    cli("-s", sample_store, "copy", "store.lex")
    cli("map", "bert", "--targets", "nouns", "--components", "2", "--save", "m")
    assert rows(cli(*arguments, "--plot", "out.png", "--format", "json"))
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_decoding_a_text_equals_decoding_its_stored_tokens(sample_store, cli):
    cli("-s", sample_store, "copy", "store.lex")
    cli("map", "bert@1..2", "--targets", "nouns", "--components", "2", "--save", "m")
    stored = rows(
        cli("decode", "m", "bert@1..2", "FROM tokens WHERE sentence_id = 2", "--top", "5", "--format", "json")
    )
    fresh = rows(cli("decode", "m", "--text", "She broke the seal on the envelope.", "--format", "json"))
    assert [row["word"] for row in fresh] == [row["form"] for row in stored]
    for ours, theirs in zip(fresh, stored, strict=True):
        assert ours["top_values"] == pytest.approx(theirs["top_values"], abs=0.01)


def test_rm_asks_first(store, cli):
    assert "--yes" in cli("rm", "bert", input="", fails=True).stderr
    assert "Remove space 'bert'?" in cli("rm", "bert", input="y\n").stderr
    assert "no entry 'bert'" in cli("show", "bert", fails=True).stderr


def test_verify_names_the_chunk_and_fails(store, cli):
    cli("verify")
    (chunk := next(store.glob("segments/*/2/c.0.0"))).unlink()
    assert chunk.relative_to(store).as_posix() in cli("verify", fails=True).stdout


def test_a_missing_extra_prints_the_install_line(store, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    message = cli("ingest", "tokens", "s", "--model", "m", "--corpus", "nouns", fails=True).stderr
    assert 'pip install ".[ingest]"' in message


def test_a_closed_pipe_is_quiet(store):
    command = [LEXSTORE, "sql", "FROM range(500000)", "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"range\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_version_and_completion(cli):
    assert re.fullmatch(r"lexstore, version \d\S+\n", cli("--version").stdout)
    assert "_LEXSTORE_COMPLETE=zsh_complete" in cli("completion", "zsh").stdout


def test_the_demo_runs_twice_and_its_mapping_beats_chance(data, cli, tmp_path):
    assert cli("demo").stdout.count("$ lexstore") == cli("demo").stdout.count("$ lexstore") == 8
    assert " slid off the rock" in Path("demo.lex/nouns.html").read_text("utf-8")
    bert, random = rows(cli("-s", "demo.lex", "map", "bert", "random", "--targets", "nouns", "--format", "json"))
    assert bert["ci_low"] > 0.5 > random["ci_high"]
    assert "not the demo's" in cli("demo", tmp_path, fails=True).stderr
