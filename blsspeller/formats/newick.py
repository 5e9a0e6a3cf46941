"""Newick trees, with supports, quotes, comments, NHX and exponents."""

import math
import re
from pathlib import Path
from typing import NoReturn

from blsspeller.errors import InputError
from blsspeller.formats.text import excerpt, open_text
from blsspeller.tree import Tree

MAX_TREE_NODES = 500_000

_TOKEN = re.compile(
    r"""[(),:;]
    | \[[^\]]*\]                                # a comment
    | '(?:[^']|'')*+' | "[^"]*"                 # a quoted name
    | [^\s(),:;\[\]'"] (?:[^(),:;\[\]]*[^\s(),:;\[\]])?  # a bare name or a number
    | \S                                        # a quote or bracket without its partner
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_NEEDS_QUOTES = re.compile(r"""[\s(),:;\[\]'"#>]""")
_NOT_NEWICK = "this is not a Newick tree, such as ((A:0.1,B:0.2):0.1,C:0.3);"
_PUNCTUATION = frozenset(["(", ")", ",", ":", ";", ""])


def read_tree(path: Path | str) -> Tree:
    """Read the one tree of a Newick file."""
    with open_text(path) as file:
        return parse_tree(file.read(), path)


def parse_tree(text: str, path: Path | str | None = None, first_line: int = 1) -> Tree:
    """Parse a tree in which every leaf has a name of its own and every branch a length.

    `path` and `first_line` say where the text stands, for error messages.
    """
    return _Parser(text, path, first_line).parse()


def format_tree(tree: Tree) -> str:
    """Newick text, from which `parse_tree` gives the same names and lengths exactly."""
    root = len(tree.parents) - 1
    pieces = []
    pending: list[int | str] = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            pieces.append(node)
            continue
        length = ";" if node == root else f":{float(tree.lengths[node])!r}"
        pending.append(_quoted(tree.names[node]) + length)
        if children := tree.children[node]:
            pending.append(")")
            for child in reversed(children):
                pending += [child, ","]
            pending[-1] = "("
    return "".join(pieces)


def _quoted(name: str) -> str:
    return "'" + name.replace("'", "''") + "'" if _NEEDS_QUOTES.search(name) else name


class _Parser:
    """Keeps a stack of its own, so that a tree may have any depth."""

    def __init__(self, text: str, path: Path | str | None, first_line: int) -> None:
        self._text, self._path, self._first_line = text, path, first_line
        self._matches = _TOKEN.finditer(text)
        self._parents: list[int] = []
        self._lengths: list[float] = []
        self._names: list[str] = []
        self._leaves: set[str] = set()
        self._open_clades: list[list[int]] = []
        self._token, self._offset = "", 0
        """The token under consideration, or "" at the end, and where it starts."""

    def parse(self) -> Tree:
        self._advance()
        if not self._token:
            self._fail("there is no tree")
        if self._token[0] in "#>":
            self._fail(_NOT_NEWICK)
        while True:
            while self._accept("("):
                self._open_clades.append([])
                self._check_size()
            self._add_node([])
            while self._open_clades and self._accept(")"):
                self._add_node(self._open_clades.pop())
            if not self._open_clades:
                break
            if not self._accept(","):
                self._unexpected("',' or ')'")
        if self._accept(";"):
            if self._token:
                self._fail("more follows the tree's final ';'; give one tree only")
        elif len(self._parents) == 1:
            self._fail(_NOT_NEWICK)
        elif self._token:
            self._unexpected("the final ';'")
        return Tree(tuple(self._parents), tuple(self._lengths), tuple(self._names))

    def _add_node(self, children: list[int]) -> None:
        name = self._name()
        if not children:
            if not name:
                self._unexpected("a leaf's name")
            if name in self._leaves:
                self._fail(f"the leaf {excerpt(name)} is repeated")
            self._leaves.add(name)
        length = self._length("" if children else name)
        node = len(self._parents)
        for child in children:
            self._parents[child] = node
        self._parents.append(-1)
        self._names.append(name)
        self._lengths.append(length if self._open_clades else 0.0)
        if self._open_clades:
            self._open_clades[-1].append(node)
        self._check_size()

    def _name(self) -> str:
        token = self._token
        if token in _PUNCTUATION:
            return ""
        self._advance()
        if token[0] == "'":
            return token[1:-1].replace("''", "'")
        return token[1:-1] if token[0] == '"' else token.replace("\n", "")

    def _length(self, leaf: str) -> float:
        if not self._accept(":"):
            if self._open_clades and self._token in (",", ")"):
                self._fail(f"{self._branch(leaf)} has no length")
            return 0.0
        number = self._token.replace("\n", "")  # some programs wrap lines anywhere
        if not _NUMBER.fullmatch(number) or math.isinf(length := float(number)):
            self._unexpected(f"the length of {self._branch(leaf)}")
        if length < 0:
            self._fail(f"{self._branch(leaf)} has a negative length, {number}")
        self._advance()
        return length

    def _branch(self, leaf: str) -> str:
        if leaf:
            return f"the branch to {excerpt(leaf)}"
        last_leaf = next(name for name in reversed(self._names) if name in self._leaves)
        return f"the branch to a clade that ends with {excerpt(last_leaf)}"

    def _check_size(self) -> None:
        if len(self._parents) + len(self._open_clades) > MAX_TREE_NODES:
            self._fail(f"the tree has more than {MAX_TREE_NODES:,} nodes, which is the limit")

    def _accept(self, token: str) -> bool:
        found = self._token == token
        if found:
            self._advance()
        return found

    def _advance(self) -> None:
        for match in self._matches:
            self._token, self._offset = match[0], match.start()
            if self._token in ("[", "]", "'", '"'):
                self._fail(f"a {self._token} in the tree has no partner")
            if self._token[0] != "[":
                return
        self._token = ""

    def _unexpected(self, wanted: str) -> NoReturn:
        if not self._token:
            self._fail("the tree is cut off")
        self._fail(f"expected {wanted} in the tree, but found {excerpt(self._token)}")

    def _fail(self, cause: str) -> NoReturn:
        line = self._first_line + self._text.count("\n", 0, self._offset)
        raise InputError(cause, self._path, line)
