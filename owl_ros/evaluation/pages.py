"""Renders self-contained HTML pages from this package's Jinja templates."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader


def render(template: str, /, **values: object) -> str:
    """Fills in a template. Its `base64` filter embeds pictures in the page."""
    environment = Environment(loader=PackageLoader("owl_ros.evaluation", ""), autoescape=True)
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    return environment.get_template(template).render(**values)
