import pytest
from rich.color import Color, ColorSystem

from nlpilot_tui.config import paths
from nlpilot_tui.config.themes import load_theme, theme_names
from nlpilot_tui.core.errors import ConfigError

SHIPPED = ["default", "dim", "high-contrast", "light"]


def write_theme(name, text):
    (paths.private_dir(paths.config_dir() / "themes") / f"{name}.toml").write_bytes(text.encode())


def luminance(colour):
    linear = [((each / 255 + 0.055) / 1.055) ** 2.4 for each in bytes.fromhex(colour[1:])]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05


@pytest.mark.parametrize("name", SHIPPED)
def test_text_is_readable_on_both_backgrounds(name):
    theme = load_theme(name)
    for ink in ("text", "muted", "accent", "success", "warning", "error", "keyword", "string", "comment", "function"):
        for paper, least in ((theme.background, 4.5), (theme.surface, 4)):
            darker, lighter = sorted([luminance(getattr(theme, ink)), luminance(paper)])
            assert lighter / darker >= least, ink


@pytest.mark.parametrize("name", SHIPPED)
def test_backgrounds_stay_distinct_in_256_colours(name):
    theme = load_theme(name)
    papers = [theme.background, theme.surface, theme.added, theme.removed, theme.selection]
    assert len({Color.parse(each).downgrade(ColorSystem.EIGHT_BIT).number for each in papers}) == len(papers)


def test_a_users_theme_inherits_what_it_leaves_out():
    write_theme("Mine", '\ufeff# as Notepad saves it\r\ninherits = "Light"\r\nAccent = "#F0A"\r\n')
    theme = load_theme("mine")
    assert (theme.accent, theme.background) == ("#ff00aa", "#ffffff")
    assert theme_names() == ["Mine", *SHIPPED]


def test_a_file_named_after_a_shipped_theme_adjusts_it():
    shipped = load_theme("dim")
    write_theme("dim", 'text = "#ffffff"')
    assert (load_theme("dim").text, load_theme("dim").background) == ("#ffffff", shipped.background)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('accent = "blurple"', "no colour. Write it like"),
        ("accent = 5", "no colour. Write it like"),
        ('acent = "#fff"', "sets acent"),
        ('inherits = "mine"', "no built-in theme"),
        ("accent = #fff", "mine.toml"),
    ],
)
def test_a_faulty_theme_is_explained(text, complaint):
    write_theme("mine", text)
    with pytest.raises(ConfigError, match=complaint):
        load_theme("mine")


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(ConfigError, match="default, dim, high-contrast, light"):
        load_theme("../config")
