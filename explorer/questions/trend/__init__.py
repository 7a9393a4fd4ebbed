"""One step's runs over time, which the app shows when a row of Spend is opened."""
