"""TRANSITIONAL: `Commit.put_view` now judges its query itself."""


def checked(duck: object, text: str) -> str:
    return text
