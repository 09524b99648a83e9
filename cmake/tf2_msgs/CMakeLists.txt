# The one message of /tf, for the pip route, since PyPI has no tf2_msgs. colcon uses the system's.
cmake_minimum_required(VERSION 3.21)
project(tf2_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
include(../drop_missing_includes.cmake)

rosidl_generate_interfaces(${PROJECT_NAME} msg/TFMessage.msg DEPENDENCIES geometry_msgs)
ament_package()
