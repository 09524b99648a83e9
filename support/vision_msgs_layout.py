"""Builds a package with the layout of vision_msgs 4.1.1, of which PyPI has no wheel."""

import os
import subprocess
import sys
from pathlib import Path

_HEADER = "std_msgs/Header header"
_RESULTS = f"{_HEADER}; ObjectHypothesisWithPose[] results"
_MESSAGES = {
    "BoundingBox2D": "Pose2D center; float64 size_x; float64 size_y",
    "BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
    "Classification": f"{_HEADER}; ObjectHypothesis[] results",
    "Detection2D": f"{_RESULTS}; BoundingBox2D bbox; string id",
    "Detection2DArray": f"{_HEADER}; Detection2D[] detections",
    "Detection3D": f"{_RESULTS}; BoundingBox3D bbox; string id",
    "Detection3DArray": f"{_HEADER}; Detection3D[] detections",
    "LabelInfo": f"{_HEADER}; VisionClass[] class_map; float32 threshold",
    "ObjectHypothesis": "string class_id; float64 score",
    "ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose"
    ),
    "Point2D": "float64 x; float64 y",
    "Pose2D": "Point2D position; float64 theta",
    "VisionClass": "uint16 class_id; string class_name",
}
# From a build of the real package. With equal hashes, the two are the same on the wire.
HASHES = {
    "Detection2DArray": "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
    "Detection3DArray": "793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018",
    "Classification": "f74db28d0eaef3afb78f48bf2161cd709a1383a0309d3454383b25be11345143",
    "LabelInfo": "3d37df4015cdf660cc851c51897f2acd957e1ca6205ba0a99aebffb9406b0783",
}
_CMAKE = f"""
cmake_minimum_required(VERSION 3.21)
project(vision_msgs)
foreach(package ament_cmake rosidl_default_generators geometry_msgs std_msgs)
  find_package(${{package}} REQUIRED)
endforeach()
include("{Path(__file__).parents[1]}/cmake/drop_missing_includes.cmake")
rosidl_generate_interfaces(vision_msgs {" ".join(f"msg/{name}.msg" for name in _MESSAGES)}
  DEPENDENCIES geometry_msgs std_msgs)
ament_package()
"""
_PACKAGE = """<package format="3">
<name>vision_msgs</name><version>4.1.1</version><description>For tests</description>
<maintainer email="maintainers@owl-ros.invalid">owl_ros</maintainer><license>Apache-2.0</license>
<member_of_group>rosidl_interface_packages</member_of_group>
</package>"""


def build(folder):
    """Gives the prefix, with `lib` and `python` in it."""
    (folder / "msg").mkdir()
    for name, fields in _MESSAGES.items():
        (folder / f"msg/{name}.msg").write_text(fields.replace("; ", "\n"))
    (folder / "CMakeLists.txt").write_text(_CMAKE)
    (folder / "package.xml").write_text(_PACKAGE)
    environment = {
        **os.environ,
        "AMENT_PREFIX_PATH": sys.prefix,
        "CMAKE_PREFIX_PATH": sys.prefix,
        "PATH": f"{sys.prefix}/bin:{os.environ['PATH']}",
    }
    options = [f"-DPython3_EXECUTABLE={sys.executable}", f"-DCMAKE_INSTALL_PREFIX={folder}/prefix"]
    for step in (
        [
            "-S.",
            "-Bbuild",
            "-GNinja",
            "-DBUILD_TESTING=OFF",
            "-DPYTHON_INSTALL_DIR=python",
            *options,
        ],
        ["--build", "build", "--target", "install"],
    ):
        subprocess.run(["cmake", *step], cwd=folder, env=environment, check=True)
    return folder / "prefix"
