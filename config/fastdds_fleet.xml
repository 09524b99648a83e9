<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS for a network that loses packets. With role:=robot and role:=manager, the nodes that
  talk to other hosts load it by themselves. The build makes fastdds3_fleet.xml from it, for
  Fast DDS 3, which spells one tag differently.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>8388608</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>network</transport_id>
      <type>UDPv4</type>
      <sendBufferSize>4194304</sendBufferSize>
      <receiveBufferSize>4194304</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>

  <participant profile_name="owl_ros_fleet" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>shared_memory</transport_id>
        <transport_id>network</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <!-- One packet a datagram. The default of 64 kB takes 45, and is lost with any of them. -->
      <propertiesPolicy>
        <properties>
          <property><name>fastdds.max_message_size</name><value>1400</value></property>
        </properties>
      </propertiesPolicy>
      <!-- A robot that comes back into range is found at its next announcement, by default 3 s. -->
      <builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>500000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>

  <!-- A lost message is asked for after the next heartbeat, by default 3 s. -->
  <publisher profile_name="owl_ros_fleet_writer" is_default_profile="true">
    <times>
      <heartbeatPeriod><sec>0</sec><nanosec>100000000</nanosec></heartbeatPeriod>
    </times>
    <!-- Again, since SROS 2 replaces the participant's properties. -->
    <propertiesPolicy>
      <properties>
        <property><name>fastdds.max_message_size</name><value>1400</value></property>
      </properties>
    </propertiesPolicy>
  </publisher>
</profiles>
