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

foreach(name extractor classifier manager replay console agent supervisor owl)
  install(PROGRAMS scripts/run DESTINATION lib/${PROJECT_NAME} RENAME ${name})
endforeach()
install(PROGRAMS scripts/run DESTINATION bin RENAME owl)
# Those run on the Python of scripts/make_venv. The link may be made before that is.
option(LINK_VENV "Run on the virtual environment in venv/, if there is one" ON)
if(LINK_VENV)
  install(CODE "file(MAKE_DIRECTORY \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/${PROJECT_NAME}\")
    file(CREATE_LINK \"${PROJECT_SOURCE_DIR}/venv\"
      \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/${PROJECT_NAME}/venv\" SYMBOLIC)")
endif()
install(PROGRAMS examples/greeter.py DESTINATION lib/${PROJECT_NAME} RENAME greeter)
install(PROGRAMS examples/go_to.py DESTINATION lib/${PROJECT_NAME} RENAME go_to)
install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS config/fastdds_fleet.xml)
file(READ config/fastdds_fleet.xml fleet)
string(REPLACE heartbeatPeriod heartbeat_period fleet "${fleet}")
file(WRITE ${PROJECT_BINARY_DIR}/fastdds3_fleet.xml "${fleet}")
install(FILES ${PROJECT_BINARY_DIR}/fastdds3_fleet.xml DESTINATION share/${PROJECT_NAME}/config)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
