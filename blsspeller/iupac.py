"""The IUPAC nucleotide letters, and the alphabets that words are spelled in."""

from Bio.Data.IUPACData import ambiguous_dna_complement, ambiguous_dna_values

from blsspeller.errors import InputError

BASES = "ACGT"
LETTERS = "ABCDGHKMNRSTVWY"
"""In alphabetical order. A packed word holds each letter's place here, counted from 1."""

BASES_OF: dict[str, str] = {letter: ambiguous_dna_values[letter] for letter in LETTERS}

BASE_MASKS = {
    letter: sum(1 << BASES.index(base) for base in bases) for letter, bases in BASES_OF.items()
}
"""Bit 0 is A, bit 1 C, bit 2 G and bit 3 T."""

ALPHABETS = {"exact": "", "n": "N", "twofold": "KMNRSWY", "iupac": "BDHKMNRSVWY"}
"""The degenerate letters that each alphabet adds to ACGT."""

MAX_WORD_LENGTH = 16

_COMPLEMENTS = "".join(ambiguous_dna_complement[letter] for letter in LETTERS)
_COMPLEMENT = str.maketrans(
    LETTERS + "U" + LETTERS.lower() + "u", _COMPLEMENTS + "A" + _COMPLEMENTS.lower() + "a"
)

COMPLEMENT_CODES = (0, *(LETTERS.index(letter) + 1 for letter in _COMPLEMENTS))
"""By a letter's code in a packed word."""


def checked_word(text: str) -> str:
    """In upper case, with T for U."""
    word = text.upper().replace("U", "T")
    if not word or not set(word) <= BASE_MASKS.keys():
        raise InputError(f"{text!r} is not a word of IUPAC letters ({LETTERS})")
    return word


def reverse_complement(letters: str) -> str:
    """Letter case and gaps are kept."""
    return letters.translate(_COMPLEMENT)[::-1]


def canonical(word: str) -> str:
    """The spelling that names a motif: the smaller of a word and its reverse complement."""
    return min(word, reverse_complement(word))


def degeneracy(word: str) -> int:
    return sum(letter not in BASES for letter in word)


def pack(word: str) -> int:
    """A word as 64 bits, 4 a letter from the top down, so that numbers sort as words do."""
    digits = "".join(f"{LETTERS.index(letter) + 1:x}" for letter in word)
    return int(digits.ljust(MAX_WORD_LENGTH, "0"), 16)


def unpack(packed: int) -> str:
    return "".join(LETTERS[int(digit, 16) - 1] for digit in f"{packed:016x}".rstrip("0"))
