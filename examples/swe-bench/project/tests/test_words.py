from words import shorten, slug


def test_slug():
    assert slug("Hello World") == "hello-world"


def test_short_text_stays():
    assert shorten("abc", 5) == "abc"
