"""Runs what the manual shows, follows its links, and checks that it leaves nothing out."""

import inspect
import json
import os
import re
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import pytest
from gnuradio import pulsecomp as blocks
from recording_files import command, write_sigmf

import pulsecomp
from pulsecomp._compress import option_table

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
COMMAND_LINE = ROOT / "docs/command-line.md"
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)

# A command that holds one of these is skipped, for the reason given.
NOT_RUN = {
    "--device cuda": "it needs a GPU",
    "--resident": "it needs a GPU",
    "pulsecomp doctor": "it reports a fault without a GPU",
}

# Stands in for the radio, so that the rest of its pipeline runs.
RADIO = "rtl_sdr() { cat rtl_sdr.cu8; }"


def text(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", text(page))


def fences(page, *languages):
    return [found for found in FENCE.finditer(text(page)) if found[1] in languages]


def commands(page):
    """The page's shell commands that call `pulsecomp`, each on one line."""
    script = "".join(found[2] for found in fences(page, "sh", "bash", "shell"))
    lines = re.sub(r"(?:\\|(\|))\n\s*", r"\1 ", script).splitlines()
    return [line for line in lines if re.search(r"(^|\|)\s*pulsecomp ", line)]


def name_of(page):
    return page.name


@pytest.mark.parametrize("page", [page for page in PAGES if fences(page, "python")], ids=name_of)
def test_python_snippets_run_in_order(page, tmp_path):
    program = ""
    for found in fences(page, "python"):
        # Blank lines keep the page's line numbers in a traceback.
        line = found.string.count("\n", 0, found.start(2))
        program += "\n" * (line - program.count("\n")) + found[2]
    done = subprocess.run(
        [sys.executable, "-"],
        input=program,
        cwd=tmp_path,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert done.returncode == 0, done.stderr


def echoes(sweep, samples, pulses):
    """Noisy pulses, each with one echo that turns a quarter of a cycle from the last."""
    noise = np.random.default_rng(0).standard_normal((pulses, 2 * samples)).view(complex)
    echo = np.pad(sweep, (46, samples - 46 - len(sweep)))
    return (0.01 * noise + np.outer(1j ** np.arange(pulses), 0.5 * echo)).astype(np.complex64)


def make_inputs(folder):
    """The files that the manual's commands read."""
    sweep = pulsecomp.lfm(8e6, 20e-6, 20e6)
    tuned = [{"sample_start": 0, "frequency": 3e9}]
    for name, samples, pulses in [("echoes", 2016, 8), ("loop", 1000, 1), ("radar", 4000, 64)]:
        write_sigmf(folder / name, echoes(sweep, samples, pulses), captures=tuned, sample_rate=20e6)
    received = echoes(sweep, 2016, 64)
    sent = np.broadcast_to(np.pad(sweep, (0, 2016 - len(sweep))), received.shape)
    write_sigmf(
        folder / "coupled", np.stack([received, sent], -1), num_channels=2, sample_rate=20e6
    )
    np.savetxt(folder / "pulse.csv", pulsecomp.barker(13).real)
    np.random.default_rng(0).integers(0, 256, 20_000, np.uint8).tofile(folder / "rtl_sdr.cu8")
    (folder / ".uhd").mkdir()
    delays = {"B210": [{"delay": 46, "master_clock_rate": 20e6, "samp_rate": 10e6}]}
    (folder / ".uhd/delay_calibration.json").write_text(json.dumps(delays))


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """A folder for each page, since a command may read what an earlier one wrote."""
    made = {page: tmp_path_factory.mktemp(page.stem) for page in PAGES if commands(page)}
    for folder in made.values():
        make_inputs(folder)
    return made


@pytest.mark.parametrize(
    ("page", "index"),
    [
        pytest.param(page, index, id=f"{page.name}-{index}")
        for page in PAGES
        for index in range(len(commands(page)))
    ],
)
def test_commands_run_in_order(page, index, folders):
    lines = commands(page)
    for mark, reason in NOT_RUN.items():
        if mark in lines[index]:
            pytest.skip(f"{reason}: {lines[index]}")
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", f"{RADIO}\n{lines[index]}"],
        cwd=folders[page],
        env={**os.environ, "HOME": str(folders[page])},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=120,
    )
    assert done.returncode == 0, f"{lines[index]}\n{done.stderr.decode()}"
    for written in re.findall(r"(?:-o|--plot|--filter) ([^-\s]\S*)", lines[index]):
        assert (folders[page] / written).stat().st_size > 0


def test_no_command_hides_outside_a_shell_fence():
    for page in PAGES:
        unrun = prose(page) + "".join(found[2] for found in fences(page, ""))
        assert not re.findall(r"^ *pulsecomp \w+ .*", unrun, re.MULTILINE), page.name


def anchors(page):
    """What GitHub makes of the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link, as the file and the anchor that it names."""
    targets = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in targets]


def test_links_resolve():
    broken = [
        f"{page.name} -> {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken, "\n".join(broken)


def test_readme_lists_every_page():
    listed = {target for target, _ in links(ROOT / "README.md")}
    assert not {page.resolve() for page in ROOT.glob("docs/*.md")} - listed


def code_words(pages):
    """The names and options that the pages set as code, outside their examples."""
    spans = [span for page in pages for span in re.findall(r"`([^`]+)`", prose(page))]
    return set(re.findall(r"--[\w-]+|-?\w+", " ".join(spans)))


def argument_names(function):
    """Its named arguments, and the keywords of any `**options: Unpack[...]`."""
    names = set(inspect.signature(function).parameters) - {"self"}
    for hint in inspect.get_annotations(function).values():
        if typing.get_origin(hint) is typing.Unpack:
            names |= typing.get_args(hint)[0].__annotations__.keys()
    return names


def test_every_public_name_and_argument_is_described():
    public = {
        name: value
        for package in (pulsecomp, blocks)
        for name, value in vars(package).items()
        if not name.startswith("_") and not inspect.ismodule(value)
    }
    assert {"compress", "matched_filter"} <= public.keys()
    wanted = set(public)
    for value in public.values():
        function = value.__init__ if inspect.isclass(value) else value
        if inspect.isfunction(function):
            wanted |= argument_names(function)
    assert option_table.keys() <= wanted
    missing = wanted - code_words(PAGES)
    assert not missing


def help_rows(*subcommand):
    """The first column of --help."""
    done = command(*subcommand, "--help", check=True)
    return re.findall(r"^ {2,12}((?:-\w, ?)?[-a-z][\w-]*)", done.stdout.decode(), re.MULTILINE)


@pytest.mark.parametrize("name", [row for row in help_rows() if not row.startswith("-")])
def test_every_option_is_described_on_the_subcommands_page(name):
    """The first page of the command line links to each one's, and has the options they share."""
    link = re.search(rf"\[`{name}`\]\(([^)#]*)", text(COMMAND_LINE))
    assert link, f"{COMMAND_LINE.name} does not list {name}"
    described = code_words({COMMAND_LINE, COMMAND_LINE.parent / (link[1] or COMMAND_LINE.name)})
    options = [re.split(", ?", row) for row in help_rows(name) if row.startswith("-")]
    assert len(options) > 1
    missing = [names[-1] for names in options if described.isdisjoint(names)]
    assert not set(missing) - {"--help"}
