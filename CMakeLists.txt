cmake_minimum_required(VERSION 3.21)
project(owl_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)

set(interface_packages builtin_interfaces geometry_msgs sensor_msgs std_msgs)
foreach(package IN LISTS interface_packages)
  find_package(${package} REQUIRED)
endforeach()
include(cmake/drop_missing_includes.cmake)

file(GLOB interfaces RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${interface_packages})

# rosidl has already made owl_ros a Python package, which can be done only once, so the modules
# are installed into it. The exclusions are what an editable pip install leaves in the sources.
ament_get_python_install_dir(python_folder)
install(DIRECTORY owl_ros/ DESTINATION ${python_folder}/${PROJECT_NAME}
  REGEX "/(__pycache__|msg|srv)$|\\.so$" EXCLUDE)

foreach(node extractor classifier manager replay console agent)
  install(PROGRAMS scripts/node DESTINATION lib/${PROJECT_NAME} RENAME ${node})
endforeach()
install(PROGRAMS scripts/owl DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS scripts/owl DESTINATION bin)
install(PROGRAMS examples/greeter.py DESTINATION lib/${PROJECT_NAME} RENAME greeter)
install(PROGRAMS examples/go_to.py DESTINATION lib/${PROJECT_NAME} RENAME go_to)
install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
