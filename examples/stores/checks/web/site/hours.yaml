# Part of the site. `muster apply` does not take it for a fleet file, as a check names its folder.
weekdays: 08:00-20:00
saturday: 09:00-18:00
