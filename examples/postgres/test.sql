-- Bookings may touch, or be for different rooms.
INSERT INTO booking VALUES
    (1, '[2030-01-01, 2030-01-05)'),
    (1, '[2030-01-05, 2030-01-09)'),
    (2, '[2030-01-01, 2030-01-09)');

-- They may not overlap.
DO $$
BEGIN
    INSERT INTO booking VALUES (1, '[2030-01-04, 2030-01-06)');
    RAISE EXCEPTION 'room 1 was booked twice';
EXCEPTION WHEN exclusion_violation THEN
    RAISE NOTICE 'the overlapping booking was refused';
END
$$;
