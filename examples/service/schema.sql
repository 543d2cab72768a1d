CREATE TABLE IF NOT EXISTS orders (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    reference text NOT NULL UNIQUE
);

CREATE TABLE IF NOT EXISTS order_lines (
    order_id bigint REFERENCES orders,
    position integer,
    product text NOT NULL,
    quantity bigint NOT NULL,
    cents bigint NOT NULL,
    PRIMARY KEY (order_id, position)
);
