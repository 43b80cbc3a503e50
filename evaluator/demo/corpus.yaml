# An invented county. Every town has one official page on each topic, and chatter that competes with it.
# `passage` is the part of a page's text that its cases expect.
towns: [Aldermoor, Brackwater, Cinderby, Dunmarsh, Elverton, Foxhollow, Greywick]

topics:
  parking:
    title: Resident parking permits
    passage: Residents of {town} apply for a parking permit
    text: Residents of {town} apply for a parking permit at the town hall. A permit covers one vehicle for a year.
    questions:
      - How do I apply for a parking permit in {town}?
      - Where can I leave my car overnight in {town} without a ticket?
      - What does a resident pay to park a vehicle in {town}?
  waste:
    title: Waste collection calendar
    passage: waste in {town} is collected on Tuesdays
    text: Household waste in {town} is collected on Tuesdays. Recycling and garden waste go every second Friday.
    questions:
      - When is household waste collected in {town}?
      - Which day do the bins go out in {town}?
      - Does anyone in {town} take away garden cuttings?
  library:
    title: Library opening hours
    passage: The {town} library opens at nine
    text: The {town} library opens at nine and lends up to twelve titles. Membership is free for children.
    questions:
      - What are the opening hours of the {town} library?
      - Where can my kids borrow books in {town}?
      - Is membership free for children who read in {town}?
  pool:
    title: Swimming pool timetable
    passage: The {town} swimming pool has lane sessions
    text: The {town} swimming pool has lane sessions each morning and lessons for beginners on Saturdays.
    questions:
      - Is there a timetable for the swimming pool in {town}?
      - Where can I learn to swim in {town}?
      - Somewhere in {town} to do a few laps before work?
  dogs:
    title: Dog licence fees
    passage: dog kept in {town} needs a licence
    text: Every dog kept in {town} needs a licence. The annual fee is halved for pensioners.
    questions:
      - How much is a dog licence in {town}?
      - Must I register my new puppy in {town}?
      - Do pensioners in {town} pay less for a pet?
  ferry:
    title: Ferry departures and fares
    passage: ferry leaves {town} quay hourly
    text: The ferry leaves {town} quay hourly. Fares are paid on board, and bicycles travel free.
    questions:
      - When does the ferry leave {town}?
      - Can I take my bike on the boat from {town}?
      - How do I get across the river from {town}?

chatter:
  forum/car: My car got a ticket overnight in {town}. Where can I leave it? Anyone?
  forum/bins: Foxes at the bins again in {town}. Which day will it end?
  forum/moving: New in {town} with kids, a puppy and a bike. Where do I go, what do I do, how much is it?
  news/fair: '{town} fair: books, garden cuttings and a boat race across the river.'
  news/marathon: Runners learn that the {town} marathon is a few laps of the park before work.

# A month later the engine has found these official pages, and has indexed more chatter.
found_later: [Aldermoor/dogs, Brackwater/waste, Cinderby/pool, Dunmarsh/parking, Elverton/ferry, Foxhollow/library,
              Greywick/dogs, Aldermoor/ferry, Cinderby/library]
chatter_later:
  news/river: The river at {town} is too high to get across, so take the bridge.
