CREATE TYPE "OrderState" AS ENUM ('ArrangingPayment', 'PaymentSettled', 'Cancelled');

CREATE TABLE "Variant" (id integer PRIMARY KEY, "stockAllocated" integer NOT NULL);

-- The shop writes its timestamps in Shanghai's time, without a zone.
CREATE TABLE "Order" (
    id          text PRIMARY KEY,
    state       "OrderState" NOT NULL,
    "createdAt" timestamp NOT NULL,
    "updatedAt" timestamp
);
CREATE INDEX ON "Order" (id) WHERE state = 'ArrangingPayment';

CREATE TABLE "OrderLine" (
    "orderId"   text NOT NULL REFERENCES "Order",
    "variantId" integer NOT NULL REFERENCES "Variant",
    quantity    integer NOT NULL
);
CREATE INDEX ON "OrderLine" ("orderId");
