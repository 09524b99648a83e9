"""`owl console`: opens the console on a stopped agent's state file."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from owl_ros.cli.options import Namespace, State
from owl_ros.errors import StateError
from owl_ros.settings import ConsoleSettings

_PORT = ConsoleSettings.model_fields["console_port"].default


def console(
    state: State = None,
    namespace: Namespace = "owl",
    profile: Annotated[
        str, Option(help="A profile's folder or built-in name. [default: the state file's]")
    ] = "",
    port: Annotated[int, Option(min=0, max=65535, help="The port. 0: any free one.")] = _PORT,
) -> None:
    """Review and edit a stopped agent's classes and map in the console, until Ctrl-C."""
    from owl_ros.cli.target import state_file
    from owl_ros.nodes.launch import supervisor
    from owl_ros.nodes.launch.isolation import isolate_dds
    from owl_ros.nodes.launch.plan import make_plan
    from owl_ros.storage import locations

    path = state_file(state, namespace)
    manager = _manager_settings(path, profile)
    # A manager and a console alone, where no robot can find them and make them learn
    isolate_dds()
    nodes = {"role": "manager", "namespace": f"console_{os.getpid()}", "use_composition": True}
    plan = make_plan(nodes | {"console": True, "console_port": port} | manager)
    plan.prepare()
    # The agent would start with the cached model, which lacks the changes that are made here.
    locations.model_cache(path).unlink(missing_ok=True)
    raise Exit(supervisor.run(plan))


def _manager_settings(path: Path, profile: str) -> dict[str, Any]:
    """The settings under which a manager opens a state file and leaves its content as it is."""
    from owl_ros.pipeline.admin.file_admin import unchanged_settings
    from owl_ros.pipeline.profiles import open_profile
    from owl_ros.storage.built_in import RECIPES
    from owl_ros.storage.database import is_in_use
    from owl_ros.storage.state import read_header

    header = read_header(path)
    if is_in_use(path):
        raise StateError(
            f"the state file {path} is in use. Stop its agent first, "
            "or start that with console:=true."
        )
    if not profile and not Path(header.profile).is_dir():  # The file is from another machine.
        fitting = (name for name, r in RECIPES.items() if r.fingerprint == header.space.fingerprint)
        if not (profile := next(fitting, "")):
            raise StateError(
                f"the state file {path} was learned with the profile {header.profile}, which is "
                "not here. Pass a copy of it as --profile."
            )
    profile = profile or header.profile
    unchanged = unchanged_settings(path, open_profile(profile))
    return unchanged | {"state": str(path), "profile": profile}
