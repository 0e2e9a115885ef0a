"""The one rule for cutting plain text into words."""

import regex

_CLITIC = r"(?i:n['’]t|['’](?:s|m|d|re|ve|ll))(?!\w)"
# The words of French, Italian and Catalan that lose their vowel before another: l'eau, dell'acqua, qu'il.
# A name such as D'Angelo stays whole.
_ELIDED = r"""(?!D['’]\p{Lu}\p{Ll}) (?i:
    (?: [cdjlmnst] | (?:jus|lors|puis|quoi)?qu | (?:a|co|da|de|ne|su|que)ll | un | quest )
    ['’] (?= [aeiouyhàáâèéêëìíîïòóôùúûæœ\d] ) )"""

# `\w` takes in combining marks and joiners. No branch looks across white space, so a text may be split
# there first and each distinct part cut once.
_WORD = regex.compile(
    rf"""
      \w++ (?![-‐‑'’\xad.,:])                          # the commonest case, for speed
    | {_CLITIC}
    | {_ELIDED}
    | (?:\p{{L}}\.){{2,6}}(?!\w)                        # U.S.
    | \w (?: (?!{_CLITIC})
             (?: \w
               | [-‐‑'’\xad](?=\w)                      # well-known, O'Brien
               | (?<=\d)[.,:](?=\d) ) )*+               # 3.5, 1,000, 12:30
    | \.{{2,}} | -{{2,}}
    | \p{{Regional_Indicator}}{{2}}                     # a flag
    | [^\s\x1c-\x1f] (?: [\p{{M}}\p{{Emoji_Modifier}}] | \u200d\p{{So}}? )*+
    """,
    regex.VERBOSE,
)

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_UNSPACED_LETTER = regex.compile(rf"[{_UNSPACED}]\p{{M}}*")


def word_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each word. Every character that is not white space is in exactly one.

    Punctuation is split off, and clitics as Universal Dependencies has them (`dog` `'s`, `do` `n't`, `l'` `eau`).
    Inner hyphens and numbers such as 3.5 stay whole, and so does a run of a script that has no spaces.
    """
    return [match.span() for match in _WORD.finditer(text, concurrent=False)]


def split_words(text: str) -> list[str]:
    """The words at `word_spans`."""
    return _WORD.findall(text, concurrent=False)  # or it gives up the interpreter's lock at every word


def unmarked_breaks(text: str) -> set[int]:
    """Where a word may end with nothing to show it: round each letter of a script that is written without spaces."""
    return {edge for letter in _UNSPACED_LETTER.finditer(text) for edge in letter.span()}
