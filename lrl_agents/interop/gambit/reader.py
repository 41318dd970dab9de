"""Compiles a Gambit file. Its header, not its extension, says which of the formats it is in."""

from pathlib import Path

from lrl_agents.errors import InputError
from lrl_agents.games.sequence_form import SequenceFormGame
from lrl_agents.interop.gambit.decisions import compile_tree
from lrl_agents.interop.gambit.efg import parse_tree
from lrl_agents.interop.gambit.names import distinct
from lrl_agents.interop.gambit.nfg import read_nfg
from lrl_agents.interop.gambit.playable import tree_view
from lrl_agents.interop.gambit.scanner import Scanner, located

_VERSIONS = {"EFG": "2", "NFG": "1"}
_NOT_UTF8 = "the file is not UTF-8 text. Save it again with the encoding UTF-8."


def read_gambit(path: Path, *, add_recall: bool, max_nodes: int) -> SequenceFormGame:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise located(path.name, error.object.count(b"\n", 0, error.start) + 1, _NOT_UTF8) from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    return parse_gambit(text, path.name, add_recall=add_recall, max_nodes=max_nodes)


def parse_gambit(text: str, name: str, *, add_recall: bool, max_nodes: int) -> SequenceFormGame:
    """The game in `text`. `name` names the game, and the file in any error."""
    scanner = Scanner(text, name)
    kind, players = _header(scanner)
    if kind == "NFG":
        game = read_nfg(scanner, players, max_nodes)
    else:
        tree = parse_tree(scanner, players, max_nodes)
        form, decisions, node_infosets = compile_tree(tree, scanner, add_recall)
        labels = [each.labels for each in decisions]
        game = SequenceFormGame(
            name, form, labels, players, lambda: tree_view(game, tree, decisions, node_infosets)
        )
    game.recipe = {"gambit": text, "name": name, "add_recall": add_recall}
    return game


def _header(scanner: Scanner) -> tuple[str, list[str]]:
    """The format and the players' names."""
    if "\0" in scanner.token:  # UTF-16 without a byte-order mark decodes, but to this.
        raise scanner.error(_NOT_UTF8)
    if scanner.token not in _VERSIONS:
        raise scanner.expected("EFG or NFG, the first word of a Gambit file")
    kind = scanner.take()
    scanner.skip(_VERSIONS[kind], f"as the version of the {kind} format")
    if scanner.token not in ("R", "D"):
        raise scanner.expected("R or D after the version")
    scanner.take()
    scanner.quoted("the game's title")
    return kind, distinct(scanner.names("players"), "Player")
