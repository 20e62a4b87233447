"""links_test.py CHECKOUT: the manual's relative links resolve, and so does each page that a source file names."""

import os
import re
import sys
from pathlib import Path

CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"`[^`]*`")
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
LINK = re.compile(r"\]\(([^)\s]+)\)")
PAGE_NAME = re.compile(rb"\bdocs/[\w/-]+\.md")


def prose_of(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub makes them: in lower case, without punctuation, and with hyphens for spaces."""
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in HEADING.findall(prose_of(page))}


def broken_links(page):
    for link in LINK.findall(CODE_SPAN.sub("", prose_of(page))):
        if "://" in link:
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists():
            yield f"{page}: the link '{link}' leads to no file"
        elif anchor and anchor not in anchors_of(target):
            yield f"{page}: the link '{link}' leads to no heading"


def source_files():
    """Leaves out hidden folders, build trees, and fixtures, which stay as they were released."""
    for folder, subfolders, names in os.walk("."):
        if "CMakeCache.txt" in names:
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and name not in ("build", "fixtures")]
        paths = (Path(folder, name) for name in names)
        yield from (path for path in paths if path.is_file() and path.suffix != ".md")


def missing_pages(source):
    for name in map(bytes.decode, PAGE_NAME.findall(source.read_bytes())):
        if not Path(name).is_file():
            yield f"{source}: there is no page '{name}'"


def main():
    os.chdir(sys.argv[1])
    pages = [Path("README.md"), Path("CHANGELOG.md"), Path("CONTRIBUTING.md"), *Path("docs").rglob("*.md")]
    faults = [fault for page in pages for fault in broken_links(page)]
    faults += [fault for source in source_files() for fault in missing_pages(source)]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
