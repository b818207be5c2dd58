def slug(title: str) -> str:
    return title.lower().replace(" ", "-")


def shorten(text: str, width: int) -> str:
    if len(text) <= width:
        return text
    return text[:width] + "..."
