# Every parameter of the agent, at its default. Copy this file, change it, and pass it:
#   ros2 launch owl_ros agent.launch.py params_file:=my_robot.yaml
# Launch arguments override it. `make reference` writes it from owl_ros/settings.py.
/**:
  ros__parameters:

    # ---- Several nodes ----
    # Configure and activate the nodes without a lifecycle manager.
    autostart: true
    # Label each whole frame, or each object in it. A given profile sets the mode.
    mode: "frames"  # frames, objects
    # A profile's folder or built-in name. Default: the mode's built-in.
    profile: ""
    # One or more image topics, raw or compressed. With source, the bag's topics to replay.
    image_topic: ["/camera/image_raw"]
    # Take a 16UC1 image for a picture, as from a thermal camera, and not for depth.
    allow_16uc1: false
    # The bits that the sensor uses of a 16-bit image's. 0: as few as each image needs.
    image_bits: 0  # 0 to 16
    # Each camera's depth topic, raw or compressed, and aligned to its image. Without it, labels have no position.
    depth_topic: []
    # Each camera's CameraInfo topic. Default: camera_info next to the image topic.
    camera_info_topic: []
    # This robot's name in labels and events. Default: the namespace.
    robot: ""
    # Replay a frame only once the last is labelled and learned from. None is skipped.
    lock_step: false
    # Store thumbnails of what is learned. false erases all pictures in the state file.
    thumbnails: true
    # Objects mode: whole frames of new things to store for training. 0: add none.
    keep_frames: 0  # 0 to 500
    # Objects mode: a text file of class names to suggest, one per line. Default: built in.
    vocabulary: ""
    # Objects mode: keep a map of the objects in this TF frame. It needs depth_topic.
    map_frame: ""
    # The map that map_frame belongs to. Another id starts another map.
    map_id: ""
    # Objects mode: the known classes to start with, in English. Default: the profile's. For a name with a comma, write ["nuts, salted", cup].
    classes: []
    # The learning algorithm: adaptive (default), fevm, lc-evm, ncm, nno, gmm, cbcl, scail.
    learner: ""
    # Never store sightings of these classes, or that resemble them. For a name with a comma, write [person, "card, credit"].
    never_learn: ["person"]
    # The manager's namespace. Default: this agent's.
    manager_namespace: ""

    # ---- Extractor ----
    # Where the network runs. auto picks the fastest that works. Others never fall back.
    device: "auto"  # auto, tensorrt, cuda, cpu
    # Objects mode: the size of the detector's input. A larger one is slower. auto is balanced, but a CPU takes fast while the camera moves quickly, and best for unrelated pictures.
    quality: "auto"  # auto, fast, balanced, best
    # Inference precision. auto: fp16 on a GPU, and in objects mode int8 on a CPU. Falls back to fp32 if embeddings differ.
    precision: "auto"  # auto, fp16, fp32
    # Cameras per pass of the network. 0: up to 8 on a GPU, and 1 on a CPU.
    batch: 0  # 0 to 64
    # Run the network on key frames only, and propagate its labels to the frames in between. auto: true, except in lock step.
    key_frames: "auto"  # auto, true, false
    # Minimum seconds between key frames. 0: no minimum, but in lock step 0.1 for frames mode and 0.5 for objects mode.
    key_interval: 0.0  # 0.0 to 60.0
    # Seconds between key frames while the scene is still. 0: 1.5 (objects mode 10).
    still_interval: 0.0  # 0.0 to 3600.0
    # Inference threads. 0: one per available core, up to 8.
    threads: 0  # 0 to 256
    # QoS reliability of the image subscriptions. best_effort suits any camera.
    image_reliability: "best_effort"  # best_effort, reliable
    # QoS durability of the image subscriptions.
    image_durability: "volatile"  # volatile, transient_local
    # Similarity to the last frame above which a track continues. 1: no tracking.
    track_similarity: 0.83  # 0.0 to 1.0
    # Blurrier regions, and black or overexposed ones, are not learned from. 0: no limit.
    min_sharpness: 0.38  # 0.0 to 1.0
    # Objects mode: minimum raw detector score of an unknown box, which is not the label's objectness. 0: the profile's choice.
    min_objectness: 0.0  # 0.0 to 1.0
    # Maximum seconds between the stamps of a colour image and its depth image.
    depth_tolerance: 0.05  # 0.0 to 10.0
    # Take the depth as aligned to the image, although its frame_id is another.
    depth_aligned: false
    # Metres per unit of the depth image. 0: millimetres in 16UC1, and metres in 32FC1.
    depth_scale: 0.0  # 0.0 to 1.0
    # Whether the images are rectified, so that CameraInfo's P applies, and not K and D. auto: if the topic's name says so, as image_rect does.
    image_rectified: "auto"  # auto, true, false
    # Objects mode: publish instance masks, and with depth each object's points.
    masks: false
    # Where masks come from. auto: depth if there is a depth_topic, else the network, which is more exact and much slower.
    mask_source: "auto"  # auto, depth, network
    # The file that makes `pause --all` survive a restart. Default: next to the state file, or with role:=robot under $ROS_HOME/owl_ros/states/.
    pause_file: ""

    # ---- Classifier ----
    # Minimum raw network score for a known label. 0: the profile's calibrated value.
    known_threshold: 0.0  # 0.0 to 1.0
    # Objects mode: minimum label score, such as 0.5 or 0.5,person=0.3. Default: the profile's. For a name with a comma, write 0.5,"nuts, salted"=0.3.
    min_score: ""
    # Caches the last model, for a start with no manager. Default: next to the state file, or with role:=robot under $ROS_HOME/owl_ros/states/.
    model_cache: ""

    # ---- Manager ----
    # Paper's learners only: cluster once this many residuals are waiting.
    cluster_at: 250  # 2 to 10000
    # Paper's learners only: with fewer clusters than this, none becomes a class.
    min_clusters: 4  # 1 to 1000
    # Paper's learners only: the sightings that a cluster needs to become a class.
    min_cluster_size: 20  # 2 to 10000
    # Paper's learners only: reject clusters wide enough to mix several things.
    quality_gate: true
    # Maximum residuals (stored sightings with no class yet). The oldest are dropped.
    residual_capacity: 1000  # 20 to 10000
    # Run a round of learning after this many labelled regions.
    learn_every: 25  # 1 to 100000
    # Maximum discovered classes. The least seen unnamed one is retired.
    max_classes: 1000  # 1 to 10000
    # Store unknown sightings and form new classes.
    learning: true
    # The state file, which holds the memory. Default: under $ROS_HOME/owl_ros/states/.
    state: ""
    # Maximum objects in all maps. Gone ones are dropped first, then the longest unseen.
    max_objects: 20000  # 1 to 100000

    # ---- Replay ----
    # A bag, video or picture folder to replay in place of a camera.
    source: ""
    # Replay speed. 1 is real time.
    rate: 1.0  # 0.001 to 10000.0
    # Restart the source when it ends.
    loop: false
    # Replay the source's class folders in lock step, by this protocol of the TOWL paper.
    protocol: ""  # U5, U10, U25, U50
    # The random seed of the protocol's stream.
    seed: 0  # 0 to 2147483647

    # ---- Console ----
    # The address that the console listens on. Any but loopback needs console_token.
    console_host: "127.0.0.1"
    # The console's port. 0: any free port.
    console_port: 8377  # 0 to 65535
    # The console's access token, of 12 characters or more. Default: $OWL_CONSOLE_TOKEN.
    console_token: ""
