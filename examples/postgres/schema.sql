CREATE EXTENSION btree_gist;

CREATE TABLE booking (
    room   integer   NOT NULL,
    during daterange NOT NULL
);

ALTER TABLE booking ADD EXCLUDE USING gist (room WITH =, during WITH &&);
