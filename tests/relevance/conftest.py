import pytest
from training import invented_words, training_data

from prpmi import Passage

FILMS = 60


@pytest.fixture(scope="session")
def films():
    """A table of films, and each film's page."""
    words = invented_words(3 * FILMS)
    titles, directors = (
        words[:FILMS],
        [f"{a} {b}" for a, b in zip(words[FILMS::2], words[FILMS + 1 :: 2], strict=True)],
    )
    pages = [
        Passage(f"{title} is a film directed by {director}.", title, title)
        for title, director in zip(titles, directors, strict=True)
    ]
    return {"title": titles, "director": directors}, pages


@pytest.fixture(scope="session")
def examples(films):
    """The known directors, each with another film's page and then the film's own."""
    table, pages = films
    table = table | {"email": [f"{title.lower()}@example.org" for title in table["title"]]}
    evidence = [[pages[row - 1], pages[row]] for row in range(FILMS)]
    return training_data(table, "director", evidence)[0].examples
