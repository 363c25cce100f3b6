"""The manual's links lead somewhere, and its index names every page."""
import re
from collections import Counter

import pytest

from harness import REPOSITORY

INDEX = REPOSITORY / "docs/README.md"
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]


def prose(page):
    """The page without its blocks of code, in which `#` starts no heading."""
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """The anchors that GitHub gives the page's headings. A repeated one gets -1, -2 and so on."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    names = Counter(re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings)
    return {f"{name}-{n}" if n else name for name, count in names.items() for n in range(count)}


def links(page):
    """Each link that stays in the repository, as written and as the file and anchor it names."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = link.partition("#")
            yield link, (page.parent / path).resolve() if path else page, anchor


def broken_links(page):
    return [link for link, target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_links_lead_to_a_file_and_a_heading(page):
    assert broken_links(page) == []


def test_the_index_names_every_page():
    named = {target for _, target, _ in links(INDEX)}
    assert set(PAGES) - named == {REPOSITORY / "README.md", INDEX}


def test_a_broken_link_is_found(tmp_path):
    (tmp_path / "other.md").write_text("## Agents' `--root`\n\n```sh\n# comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text("# Top\n\n[a](#top) [`b`](other.md#agents---root) [c](https://example.org)\n"
                    "[d](gone.md) [e](other.md#comment) [f](#bottom) `[g](code)`\n")
    assert broken_links(page) == ["gone.md", "other.md#comment", "#bottom"]
