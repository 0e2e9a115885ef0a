"""The one rule for cutting plain text into words."""

import regex

_CLITIC = r"(?i:n['’]t|['’](?:s|m|d|re|ve|ll))(?!\w)"

# `\w` takes in combining marks and joiners. No branch looks across white space, so a text may be split
# there first and each distinct part cut once.
_WORD = regex.compile(
    rf"""
      \w++ (?![-‐‑'’\xad.,:])                          # the commonest case, for speed
    | {_CLITIC}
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


def word_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each word. Every character that is not white space is in exactly one.

    Punctuation is split off, and English clitics as Universal Dependencies has them (`dog` `'s`, `do` `n't`).
    Inner hyphens and numbers such as 3.5 stay whole, and so does a run of a script that has no spaces.
    """
    return [match.span() for match in _WORD.finditer(text, concurrent=False)]


def split_words(text: str) -> list[str]:
    """The words at `word_spans`."""
    return _WORD.findall(text, concurrent=False)  # or it gives up the interpreter's lock at every word
