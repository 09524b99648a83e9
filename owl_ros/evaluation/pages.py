"""HTML pages that need no other file."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader


def render(template: str, /, **values: object) -> str:
    environment = Environment(loader=PackageLoader("owl_ros.evaluation", ""), autoescape=True)
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    return environment.get_template(template).render(**values)
