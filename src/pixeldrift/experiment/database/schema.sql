-- Format 2. Times are seconds since 1970, in UTC. No table holds a network address.

CREATE TABLE study (
    settings TEXT NOT NULL,  -- JSON: study.toml as it was last served, without [words]
    join_token TEXT NOT NULL,
    defaults TEXT NOT NULL DEFAULT '{}'  -- JSON: the values of settings that did not exist when the study began
);

CREATE TABLE participants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,  -- so that a deleted person's name is never given to another
    token TEXT NOT NULL UNIQUE,
    external_id TEXT UNIQUE,  -- from a recruiting site
    consented REAL,
    consent TEXT,  -- as this person read it
    condition TEXT,
    test_orders TEXT,  -- JSON: each test's coherences
    open_visit INTEGER,  -- the only one that may ask for trials
    claimed REAL  -- when the person last consented or began a visit
);

-- A run of trials in one window, with one set-up. A break, a pause or a reload starts another.
CREATE TABLE visits (
    participant INTEGER NOT NULL REFERENCES participants ON DELETE CASCADE,
    visit INTEGER NOT NULL,
    time_zone TEXT NOT NULL,
    calibration TEXT NOT NULL,
    screen_width_cm REAL NOT NULL,
    distance_cm REAL NOT NULL,
    width_px INTEGER NOT NULL,
    height_px INTEGER NOT NULL,
    pixel_ratio REAL NOT NULL,
    refresh_hz REAL NOT NULL,
    browser TEXT NOT NULL,
    resumed_after TEXT,
    PRIMARY KEY (participant, visit)
);

-- A row is written when its trial is sent. It is pending until it has a response or an interruption.
CREATE TABLE trials (
    participant INTEGER NOT NULL REFERENCES participants ON DELETE CASCADE,
    attempt INTEGER NOT NULL,
    visit INTEGER NOT NULL,
    sent REAL NOT NULL,
    phase TEXT NOT NULL,
    day INTEGER NOT NULL,
    block INTEGER NOT NULL,
    trial INTEGER NOT NULL,  -- 0 in practice
    coherence REAL NOT NULL,
    streak INTEGER NOT NULL,  -- with the coherence, where the staircase stood before this trial
    target TEXT NOT NULL,
    feedback INTEGER NOT NULL,
    dot_seed INTEGER NOT NULL,
    signal_dots INTEGER NOT NULL,
    update_hz REAL NOT NULL,
    response TEXT,
    correct INTEGER,
    interruption TEXT,
    rt REAL,
    rt_offset REAL,
    early_presses INTEGER,
    early_response TEXT,
    early_rt REAL,
    shown_ms REAL,
    dropped_frames INTEGER,
    frame_times_ms TEXT,
    PRIMARY KEY (participant, attempt)
);

CREATE UNIQUE INDEX answered_once ON trials (participant, trial) WHERE response IS NOT NULL AND trial > 0;
