<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS for raw camera frames. owl_ros's nodes load it by themselves. The camera's driver needs
  it too, since it is the sender's buffer that overflows:

    export FASTRTPS_DEFAULT_PROFILES_FILE=$(ros2 pkg prefix owl_ros)/share/owl_ros/config/fastdds.xml

  From Kilted on, the variable is FASTDDS_DEFAULT_PROFILES_FILE.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <!-- Within a host. The default of 512 kB is less than one 640x480 frame. This holds a 1080p
         one, and six processes still fit Docker's 64 MB of shared memory. -->
    <transport_descriptor>
      <transport_id>shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>8388608</segment_size>
    </transport_descriptor>
    <!-- Between hosts. Linux caps these at net.core.wmem_max and net.core.rmem_max. -->
    <transport_descriptor>
      <transport_id>network</transport_id>
      <type>UDPv4</type>
      <sendBufferSize>4194304</sendBufferSize>
      <receiveBufferSize>4194304</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>

  <participant profile_name="owl_ros" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>shared_memory</transport_id>
        <transport_id>network</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
