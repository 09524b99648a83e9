"""The pip route. It runs the same CMakeLists.txt as colcon, which does not read this file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent

ROS = [
    "ros-jazzy-rclpy[fastrtps]==7.1.6",
    "ros-jazzy-sensor-msgs==5.3.6",
    "ros-jazzy-diagnostic-msgs==5.3.6",
    "ros-jazzy-lifecycle-msgs==2.0.3",
    "ros-jazzy-std-srvs==5.3.6",
    "ros-jazzy-visualization-msgs==5.3.6",
]


def requirements() -> list[str]:
    """With the training libraries, since the first run builds its profile."""
    files = ("requirements.txt", "requirements-train.txt")
    lines = [line for name in files for line in (ROOT / name).read_text().splitlines()]
    # The two runtimes install one module, so exactly one is chosen. A Jetson has its vendor's.
    runtime = "onnxruntime-gpu" if shutil.which("nvidia-smi") else "onnxruntime"
    return [
        *ROS,
        *(line for line in lines if line and not line.startswith("#")),
        f"{runtime}>=1.19; platform_machine != 'aarch64'",
    ]


class BuildInterfaces(build_ext):
    """Generates owl_ros.msg, owl_ros.srv and tf2_msgs, and lays out the rest as an ament prefix."""

    def run(self) -> None:
        installed = self._cmake_install(ROOT, "owl_ros")
        generated = installed / "python" / "owl_ros"
        package = (ROOT if self.editable_mode else Path(self.build_lib)) / "owl_ros"
        for folder in ("msg", "srv"):
            shutil.rmtree(package / folder, ignore_errors=True)
            shutil.copytree(generated / folder, package / folder)
        for library in generated.glob("*.so"):
            shutil.copy(library, package)

        self.distribution.data_files = [
            (str(file.parent.relative_to(installed)), [str(file)])
            for folder in ("include", "lib", "share")
            for file in sorted((installed / folder).rglob("*"))
            if file.is_file()
        ]
        self._add_tf2_msgs()
        if self.editable_mode:  # An editable wheel carries no data files.
            self.run_command("install_data")

    def _add_tf2_msgs(self) -> None:
        """Adds the module and its libraries. CMake must not find this part of a package."""
        installed = self._cmake_install(ROOT / "cmake" / "tf2_msgs", "tf2_msgs")
        install = self.get_finalized_command("install")
        wheel = Path(install.install_lib if self.editable_mode else self.build_lib)
        shutil.copytree(installed / "python" / "tf2_msgs", wheel / "tf2_msgs", dirs_exist_ok=True)
        libraries = sorted(map(str, installed.glob("lib/*.so")))
        self.distribution.data_files.append(("lib", libraries))

    def _cmake_install(self, source: Path, name: str) -> Path:
        import ament_package

        ros_prefix = str(Path(ament_package.__file__).parents[4])
        build = Path(self.build_temp).resolve() / name
        shutil.rmtree(build, ignore_errors=True)  # Its cache names an earlier build environment.
        options = {
            "BUILD_TESTING": "OFF",
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_INSTALL_PREFIX": build / "install",
            "LINK_VENV": "OFF",
            "PYTHON_INSTALL_DIR": "python",
            "Python3_EXECUTABLE": sys.executable,
        }
        configure = [
            "-S",
            source,
            "-B",
            build,
            "-GNinja",
            "--no-warn-unused-cli",
            *(f"-D{k}={v}" for k, v in options.items()),
        ]
        environment = {
            **os.environ,
            "AMENT_PREFIX_PATH": ros_prefix,
            "CMAKE_PREFIX_PATH": ros_prefix,
        }
        for arguments in (configure, ["--build", build, "--target", "install"]):
            subprocess.run(["cmake", *map(str, arguments)], env=environment, check=True)
        return build / "install"

    def get_outputs(self) -> list[str]:
        return []

    def get_output_mapping(self) -> dict[str, str]:
        return {}


setup(
    install_requires=requirements(),
    cmdclass={"build_ext": BuildInterfaces},
    # Placeholders: the first makes this a platform wheel, the second makes it install data files.
    ext_modules=[Extension("owl_ros._interfaces", [])],
    data_files=[("share/owl_ros", ["package.xml"])],
)
