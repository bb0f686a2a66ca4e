"""From a source of ICU data to events and an hourly grid."""
