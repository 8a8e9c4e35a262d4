"""Sphinx's settings. The pages are plain Markdown, so whatever only the site needs is here."""

import logging
import sys
from pathlib import Path

from citetopics import __version__

sys.path.insert(0, str(Path(__file__).parent))

project, release = "citetopics", __version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx-mathjax-offline"]
extensions += ["contents", "reference", "sources"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**.md", "course/README.md", "course/*.ipynb"]
exclude_patterns = [".*", "out", "citetopics", "tests"]

myst_enable_extensions = ["attrs_inline", "dollarmath"]
myst_heading_anchors = 3

nb_execution_mode = "force"
nb_execution_raise_on_error = True
nb_execution_timeout = 300
nb_merge_streams = True
logging.getLogger("traitlets").setLevel(logging.WARNING)  # The theme turns all logging on.

default_role = "literal"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
napoleon_use_param = False
napoleon_custom_sections = [("Returns", "notes_style"), ("Attributes", "params_style")]
add_module_names = False

html_theme = "furo"
html_title = f"citetopics {release}"
html_show_copyright = html_copy_source = False
html_show_search_summary = False  # A page that is opened from disk may not fetch the others.
