# The words that OWL-ViT is asked about, besides the user's classes. A model wrote them.
#
# Each entry of `things` is one name to suggest, and then other words for the same thing or for
# kinds of it. Every word of an entry counts towards a class that is named like one of its words, or
# like its heading. The things are a choice from ImageNet-21k's class names, which a test checks.

classes: person, cat, dog, bird, car, truck, bus, bicycle, motorcycle, chair, table, sofa, bed,
  cabinet, shelf, door, lamp, houseplant, trash can, box, bag, backpack, umbrella, shoe, book,
  television, laptop, keyboard, computer mouse, phone, remote control, clock, bottle, cup, bowl,
  plate, knife, fork, spoon, refrigerator, sink, toilet

# Any object, whatever its name
anything: object, item, thing

# Background, which is not an object
scenery: wall, white wall, brick wall, pillar, ceiling, floor, flooring, wooden floor, tiled floor,
  concrete floor, carpet, ground, sky, cloud, grass, field, road, street, sidewalk, pavement, sand,
  snow, water, sea, hill, mountain, tree, bush, building, room, kitchen, shadow, reflection,
  background, surface, countertop, window, fence, railing, railroad track

# Parts of larger objects
parts: table leg, chair leg, table top, stand, base, armrest, seat, wheel, tire, handle, knob, lid,
  bottle cap, label, logo, button, windshield, headlight, license plate, handlebar, wing, tail, paw,
  leaf, roof, letter

# Body parts, which count as a person wherever they are found
body: face, head, hair, eye, nose, mouth, ear, neck, hand, finger, arm, leg, foot

things:
  person:
    - person, man, woman, child, boy, girl
  clothing:
    - shirt, T-shirt, blouse, jersey
    - sweater, sweatshirt
    - jacket, coat, suit
    - vest
    - dress, skirt
    - trouser, jean, shorts
    - apron
    - hat, cap
    - helmet, hard hat
    - shoe, sneaker, boot, sandal, slipper
    - sock
    - belt
    - glasses, sunglasses, goggles
    - watch, wristwatch
    - necklace
    - bracelet
    - scarf
    - mask
  accessory:
    - bag, shopping bag, plastic bag, paper bag
    - backpack
    - purse, handbag, shoulder bag
    - suitcase, luggage, briefcase
    - wallet
    - umbrella, parasol
    - necktie, bow tie
    - glove, mitten
    - key
    - cane, crutch
  furniture:
    - chair, armchair, folding chair, swivel chair
    - stool
    - bench, park bench
    - sofa, couch
    - table, dining table, coffee table, desk
    - bed
    - crib
    - cabinet, cupboard, wardrobe, locker
    - dresser, chest of drawers
    - shelf, bookcase
    - ottoman
    - lectern
    - easel
  furnishing:
    - lamp, table lamp, floor lamp, chandelier
    - light bulb
    - lantern
    - candle
    - clock, alarm clock, wall clock
    - mirror
    - picture, poster, picture frame
    - vase
    - houseplant, plant
    - flowerpot
    - flower, bouquet
    - pillow, cushion
    - blanket, quilt
    - curtain
    - rug, doormat
    - statue
    - door
    - fireplace
    - radiator
    - switch
    - socket
    - smoke alarm
    - thermostat
    - fire extinguisher
    - coat hanger
    - aquarium
    - birdcage
  container:
    - box, carton
    - crate
    - basket, hamper
    - bucket
    - barrel, keg
    - bottle, water bottle, wine bottle, beer bottle
    - jar
    - can, soda can, tin can
    - packet
    - tube
    - tray
    - trash can, wastebasket, dustbin
    - cooler
    - thermos
    - toolbox
    - tank
    - pallet
  tableware:
    - cup, mug, coffee cup, teacup, paper cup
    - glass, drinking glass, tumbler
    - wineglass, goblet
    - plate, saucer, platter
    - bowl
    - fork
    - knife
    - spoon
    - pitcher, jug
    - teapot
    - napkin
    - saltshaker
  cookware:
    - pot, saucepan
    - pan, frying pan, wok
    - kettle
    - ladle
    - spatula
    - whisk
    - tongs
    - grater
    - colander
    - rolling pin
    - corkscrew
  appliance:
    - refrigerator, freezer
    - oven, stove
    - microwave
    - dishwasher
    - washing machine, clothes dryer
    - toaster
    - blender, mixer
    - coffee maker, espresso maker
    - grill
    - electric fan
    - heater
    - air conditioner
    - vacuum cleaner
    - steam iron
    - sewing machine
    - hair dryer
    - water cooler
    - vending machine
    - scale
  bathroom:
    - sink, washbasin
    - faucet
    - toilet
    - bathtub
    - towel
    - toilet paper, paper towel
    - soap dispenser
    - toothbrush
    - comb, hairbrush
    - razor
    - lipstick
    - pill
    - syringe
    - bandage
  cleaning:
    - broom
    - mop
    - dustpan
    - sponge
    - brush
    - plunger
  electronics:
    - television, tv, monitor, computer monitor
    - laptop
    - computer, desktop computer
    - keyboard, computer keyboard
    - computer mouse, mouse
    - phone, cellphone, mobile phone, telephone
    - remote control, remote
    - joystick
    - camera, webcam
    - tripod
    - loudspeaker, speaker
    - headphone, headset
    - microphone
    - radio
    - printer, photocopier
    - projector
    - router, modem
    - calculator
    - battery
    - charger, adapter
    - cable, power cord
    - plug
    - circuit board
    - compact disc
    - flashlight
    - robot
    - drone
  stationery:
    - book, notebook
    - magazine, newspaper
    - paper
    - envelope
    - folder, binder
    - card
    - pen, pencil, marker
    - eraser
    - ruler
    - scissors
    - stapler
    - paper clip
    - tape
    - blackboard
    - map
  tool:
    - hammer, mallet
    - screwdriver
    - wrench
    - pliers
    - saw, chain saw
    - drill, power drill
    - chisel
    - clamp, vise
    - tape measure
    - caliper
    - soldering iron
    - paintbrush
    - axe
    - shovel
    - rake
    - wheelbarrow
    - lawn mower
    - watering can
    - hose
    - microscope
    - binoculars
    - magnifier
    - thermometer
    - lighter
  hardware:
    - screw, bolt
    - nail
    - nut
    - gear
    - bearing
    - coil spring
    - hinge
    - bracket
    - hook
    - padlock, lock
    - chain
    - rope
    - pipe
    - valve
    - gauge
    - pump
    - motor, engine
    - generator
    - brick
  street:
    - sign, signboard, street sign
    - traffic light
    - streetlight, lamppost
    - cone
    - bollard
    - barrier
    - hydrant
    - mailbox
    - parking meter
    - manhole cover
    - flag, banner
    - tent
    - fountain
    - dumpster
    - solar panel
    - antenna
  vehicle:
    - car, sedan, taxi, minivan, sports car, jeep
    - van, ambulance
    - truck, pickup truck, fire truck, lorry
    - bus, school bus
    - trailer
    - tractor
    - forklift
    - excavator, bulldozer
    - bicycle, bike
    - motorcycle, motorbike, motor scooter
    - train, locomotive, tram
    - airplane, aeroplane, airliner, jet
    - helicopter
    - boat, ship, sailboat, canoe
    - cart, shopping cart, handcart
    - carriage
    - stroller
    - wheelchair
    - golf cart
    - sled
  sports equipment:
    - ball, soccer ball, basketball, tennis ball, baseball, volleyball
    - racket, tennis racket
    - bat, baseball bat, cricket bat
    - golf club
    - hockey stick
    - paddle, oar
    - ski
    - snowboard
    - skateboard
    - skate
    - dumbbell, barbell
    - treadmill
    - fishing rod
    - life jacket
    - parachute
    - saddle
  toy:
    - toy
    - teddy bear
    - doll
    - balloon
    - kite
    - frisbee
    - jigsaw puzzle
    - swing
  musical instrument:
    - guitar
    - piano
    - violin, cello
    - drum
    - trumpet
    - saxophone
    - flute
    - accordion
    - bell
  fruit:
    - apple
    - pear
    - peach
    - orange, tangerine
    - lemon, lime
    - banana
    - grape
    - strawberry
    - cherry
    - blueberry
    - pineapple
    - melon, watermelon
    - mango
    - kiwi
    - avocado
    - coconut
    - pomegranate
  vegetable:
    - tomato
    - potato
    - carrot
    - onion
    - garlic
    - cucumber, zucchini
    - bell pepper
    - eggplant
    - lettuce, cabbage
    - broccoli
    - cauliflower
    - corn
    - pumpkin
    - mushroom
    - asparagus
  food:
    - bread, bun, toast, baguette
    - bagel
    - croissant
    - pretzel
    - sandwich, hamburger
    - hotdog, sausage
    - pizza
    - burrito, taco
    - french fries
    - pasta
    - rice
    - salad
    - meat
    - egg
    - cheese
    - sushi
    - cake
    - doughnut
    - ice cream
    - candy, chocolate
  animal:
    - dog, puppy
    - cat, kitten
    - bird, pigeon, duck, gull, parrot, chicken
    - horse, pony
    - donkey
    - cow, cattle, bull, calf
    - sheep, lamb
    - goat
    - pig
    - rabbit
    - hamster
    - rat
    - squirrel
    - deer
    - antelope
    - fox
    - wolf
    - bear, polar bear
    - panda
    - lion
    - tiger
    - leopard
    - elephant
    - rhinoceros
    - hippopotamus
    - giraffe
    - zebra
    - camel
    - llama
    - monkey, gorilla
    - kangaroo
    - fish
    - dolphin
    - turtle
    - frog
    - snake
    - lizard
    - crab
    - snail
    - spider
    - butterfly
    - bee
    - beetle
