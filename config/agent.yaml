# Every parameter of the agent, at its default. Copy this file, change it, and pass it:
#   ros2 launch owl_ros agent.launch.py params_file:=my_robot.yaml
# Launch arguments override it. `make reference` writes it from owl_ros/settings.py.
/**:
  ros__parameters:

    # ---- Several nodes ----
    # Configure and activate without a lifecycle manager.
    autostart: true
    # What is labelled: each frame as a whole, or each object. A profile implies it.
    mode: "frames"  # frames, objects
    # A profile's folder, or a built-in's name. Empty: the mode's own.
    profile: ""
    # One or more camera topics, raw or compressed. With source, the topics to replay.
    image_topic: ["/camera/image_raw"]
    # For each camera, its aligned depth images. Without them, labels have no position.
    depth_topic: []
    # For each camera, its calibration. Empty: camera_info beside the image topic.
    camera_info_topic: []
    # This robot's name in labels and events. Empty: the namespace.
    robot: ""
    # Send each frame only when the last is labelled and learned from, so none is lost.
    lock_step: false
    # Keep small pictures of what is learned. False erases all pictures in the state file.
    thumbnails: true
    # objects: whole frames of new things to keep, for training a detector. 0: add none.
    keep_frames: 0  # 0 to 500
    # objects: a text file of the names to suggest, one on each line. Empty: built in.
    vocabulary: ""
    # objects: the known classes at the start, in English. Empty: the profile's.
    classes: []
    # adaptive, fevm, lc-evm, ncm, nno, gmm, cbcl or scail. Empty: adaptive.
    learner: ""
    # The manager's namespace. Empty: this agent's own.
    manager_namespace: ""
    # Classes whose sightings, and lookalikes, are never stored.
    never_learn: ["person"]

    # ---- Extractor ----
    # Where the network runs. auto takes the fastest that works; a named one must work.
    device: "auto"  # auto, tensorrt, cuda, cpu
    # auto is fp16 on a GPU. fp16 steps down to fp32 if its embeddings differ.
    precision: "auto"  # auto, fp16, fp32
    # Cameras in one pass of the network. 0: up to 8 on a GPU, and 1 on a CPU.
    batch: 0  # 0 to 64
    # Run the network on key frames, and carry its results between. auto: unless in lock step.
    key_frames: "auto"  # auto, true, false
    # Least seconds between key frames. 0: none; in lock step 0.1, or for objects 0.5.
    key_interval: 0.0  # 0.0 to 60.0
    # Seconds between key frames while nothing changes. 0: 1.5, or for objects 10.
    still_interval: 0.0  # 0.0 to 3600.0
    # Inference threads. 0: one for each allowed core, up to 8.
    threads: 0  # 0 to 256
    # QoS of the image subscriptions. best_effort hears every kind of camera.
    image_reliability: "best_effort"  # best_effort, reliable
    # QoS of the image subscriptions.
    image_durability: "volatile"  # volatile, transient_local
    # Likeness to the last frame above which a track goes on. 1: every frame is alone.
    track_similarity: 0.83  # 0.0 to 1.0
    # Blurrier frames, and black or blown-out ones, are not learned from. 0: all are.
    min_sharpness: 0.38  # 0.0 to 1.0
    # objects: the raw score that a box of no known class needs. 0: min_score decides.
    min_objectness: 0.0  # 0.0 to 1.0
    # Seconds by which a depth image's stamp may differ from the colour image's.
    depth_tolerance: 0.05  # 0.0 to 10.0
    # Exists while all work is paused, so that a pause lasts. Empty: by the state.
    pause_file: ""

    # ---- Classifier ----
    # The network's raw score that a known verdict needs. 0: the profile's choice.
    known_threshold: 0.0  # 0.0 to 1.0
    # objects: the score that a label needs, as 0.5 or 0.5,person=0.3. Empty: the profile's.
    min_score: ""
    # Where the newest model is kept for a start without the manager. Empty: by the state.
    model_cache: ""

    # ---- Manager ----
    # Paper's learners: residuals that must be waiting to be clustered.
    cluster_at: 250  # 2 to 10000
    # Paper's learners: clusters needed before any becomes a class.
    min_clusters: 4  # 1 to 1000
    # Paper's learners: sightings that a cluster needs.
    min_cluster_size: 20  # 2 to 10000
    # Paper's learners: refuse clusters wide enough to mix several things.
    quality_gate: true
    # Unknown sightings kept. The oldest go first.
    residual_capacity: 1000  # 20 to 10000
    # Regions labelled between two rounds of learning.
    learn_every: 25  # 1 to 100000
    # Discovered classes kept. The least seen retires to make room.
    max_classes: 1000  # 1 to 10000
    # Keep unknown sightings and form classes.
    learning: true
    # The state file. Empty: under $ROS_HOME/owl_ros/, by namespace and fingerprint.
    state: ""

    # ---- Replay ----
    # A bag, video or folder to replay in place of a camera.
    source: ""
    # Replay speed. 1 is real time.
    rate: 1.0  # 0.001 to 10000.0
    # Start the source again when it ends.
    loop: false
    # Stream the source's class folders as the paper does, in lock step.
    protocol: ""  # U5, U10, U25, U50
    # Picks the protocol's classes, images and order.
    seed: 0  # 0 to 2147483647

    # ---- Console ----
    # The address that the console listens on. Any but loopback needs a token.
    console_host: "127.0.0.1"
    # The console's port. 0: any free one.
    console_port: 8377  # 0 to 65535
    # What a browser must give, of 12 characters or more. Empty: $OWL_CONSOLE_TOKEN.
    console_token: ""
