-- The nine tables and five transactions, after clauses 1.3 and 2.4 to 2.8 of the TPC-C specification.
-- Keys are added once the tables are loaded.
CREATE TABLE warehouse (w_id int, w_name varchar(10), w_street_1 varchar(20), w_street_2 varchar(20), w_city varchar(20),
  w_state char(2), w_zip char(9), w_tax numeric(4, 4), w_ytd numeric(16, 2));
CREATE TABLE district (d_w_id int, d_id int, d_name varchar(10), d_street_1 varchar(20), d_street_2 varchar(20), d_city varchar(20),
  d_state char(2), d_zip char(9), d_tax numeric(4, 4), d_ytd numeric(16, 2), d_next_o_id int);
CREATE TABLE customer (c_w_id int, c_d_id int, c_id int, c_first varchar(16), c_middle char(2), c_last varchar(16),
  c_street_1 varchar(20), c_street_2 varchar(20), c_city varchar(20), c_state char(2), c_zip char(9), c_phone char(16),
  c_since timestamp, c_credit char(2), c_credit_lim numeric(12, 2), c_discount numeric(4, 4), c_balance numeric(14, 2),
  c_ytd_payment numeric(14, 2), c_payment_cnt int, c_delivery_cnt int, c_data varchar(500));
CREATE TABLE history (h_c_w_id int, h_c_d_id int, h_c_id int, h_w_id int, h_d_id int, h_date timestamp,
  h_amount numeric(6, 2), h_data varchar(24));
CREATE TABLE new_order (no_w_id int, no_d_id int, no_o_id int);
CREATE TABLE orders (o_w_id int, o_d_id int, o_id int, o_c_id int, o_entry_d timestamp, o_carrier_id int,
  o_ol_cnt int, o_all_local int);
CREATE TABLE order_line (ol_w_id int, ol_d_id int, ol_o_id int, ol_number int, ol_i_id int, ol_supply_w_id int,
  ol_delivery_d timestamp, ol_quantity int, ol_amount numeric(6, 2), ol_dist_info char(24));
CREATE TABLE item (i_id int, i_im_id int, i_name varchar(24), i_price numeric(5, 2), i_data varchar(50));
CREATE TABLE stock (s_w_id int, s_i_id int, s_quantity int, s_dist_01 char(24), s_dist_02 char(24), s_dist_03 char(24),
  s_dist_04 char(24), s_dist_05 char(24), s_dist_06 char(24), s_dist_07 char(24), s_dist_08 char(24), s_dist_09 char(24),
  s_dist_10 char(24), s_ytd int, s_order_cnt int, s_remote_cnt int, s_data varchar(50));

-- An unknown item raises no_data_found, which undoes the order.
CREATE FUNCTION enter_order(w int, d int, c int, items int[], suppliers int[], quantities int[]) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
  buyer record;
  taxes numeric;
  number int;
  price numeric;
  info text;
  total numeric := 0;
BEGIN
  SELECT c_discount, c_last, c_credit, w_tax INTO STRICT buyer
    FROM customer, warehouse WHERE w_id = w AND c_w_id = w AND c_d_id = d AND c_id = c;
  UPDATE district SET d_next_o_id = d_next_o_id + 1 WHERE d_w_id = w AND d_id = d
    RETURNING d_next_o_id - 1, d_tax + buyer.w_tax INTO number, taxes;
  INSERT INTO orders VALUES (w, d, number, c, now(), NULL, cardinality(items), (w = ALL (suppliers))::int);
  INSERT INTO new_order VALUES (w, d, number);
  FOR line IN 1 .. cardinality(items) LOOP
    SELECT i_price INTO STRICT price FROM item WHERE i_id = items[line];
    UPDATE stock SET
        s_quantity = s_quantity - quantities[line] + CASE WHEN s_quantity >= quantities[line] + 10 THEN 0 ELSE 91 END,
        s_ytd = s_ytd + quantities[line], s_order_cnt = s_order_cnt + 1, s_remote_cnt = s_remote_cnt + (suppliers[line] <> w)::int
      WHERE s_w_id = suppliers[line] AND s_i_id = items[line]
      RETURNING (ARRAY[s_dist_01, s_dist_02, s_dist_03, s_dist_04, s_dist_05, s_dist_06, s_dist_07, s_dist_08, s_dist_09, s_dist_10])[d] INTO info;
    INSERT INTO order_line VALUES (w, d, number, line, items[line], suppliers[line], NULL, quantities[line], price * quantities[line], info);
    total := total + price * quantities[line];
  END LOOP;
  RETURN total * (1 - buyer.c_discount) * (1 + taxes);
END $$;

-- Of the customers with a surname, the middle one by first name.
CREATE FUNCTION find_customer(w int, d int, c int, surname text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
  namesakes int[];
BEGIN
  IF surname IS NULL THEN
    RETURN c;
  END IF;
  SELECT array_agg(c_id ORDER BY c_first) INTO namesakes FROM customer WHERE c_w_id = w AND c_d_id = d AND c_last = surname;
  RETURN namesakes[(cardinality(namesakes) + 1) / 2];
END $$;

CREATE FUNCTION pay(w int, d int, home_w int, home_d int, c int, surname text, cents int) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
  amount numeric(6, 2) := cents / 100.0;
  place text;
  balance numeric;
BEGIN
  c := find_customer(home_w, home_d, c, surname);
  UPDATE warehouse SET w_ytd = w_ytd + amount WHERE w_id = w RETURNING w_name INTO place;
  UPDATE district SET d_ytd = d_ytd + amount WHERE d_w_id = w AND d_id = d RETURNING place || '    ' || d_name INTO place;
  UPDATE customer SET c_balance = c_balance - amount, c_ytd_payment = c_ytd_payment + amount, c_payment_cnt = c_payment_cnt + 1,
      c_data = CASE c_credit WHEN 'BC' THEN left(concat_ws(' ', c, home_d, home_w, d, w, amount, c_data), 500) ELSE c_data END
    WHERE c_w_id = home_w AND c_d_id = home_d AND c_id = c RETURNING c_balance INTO STRICT balance;
  INSERT INTO history VALUES (home_w, home_d, c, w, d, now(), amount, place);
  RETURN balance;
END $$;

CREATE FUNCTION order_status(w int, d int, c int, surname text) RETURNS order_line[] LANGUAGE plpgsql AS $$
DECLARE
  buyer customer;
  latest orders;
BEGIN
  c := find_customer(w, d, c, surname);
  SELECT * INTO STRICT buyer FROM customer WHERE c_w_id = w AND c_d_id = d AND c_id = c;
  SELECT * INTO latest FROM orders WHERE o_w_id = w AND o_d_id = d AND o_c_id = c ORDER BY o_id DESC LIMIT 1;
  RETURN ARRAY(SELECT line FROM order_line line WHERE ol_w_id = w AND ol_d_id = d AND ol_o_id = latest.o_id);
END $$;

CREATE FUNCTION deliver(w int, carrier int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  oldest int;
  buyer int;
  amount numeric;
BEGIN
  FOR d IN 1 .. 10 LOOP
    SELECT no_o_id INTO oldest FROM new_order WHERE no_w_id = w AND no_d_id = d ORDER BY no_o_id LIMIT 1 FOR UPDATE;
    CONTINUE WHEN NOT FOUND;
    DELETE FROM new_order WHERE no_w_id = w AND no_d_id = d AND no_o_id = oldest;
    UPDATE orders SET o_carrier_id = carrier WHERE o_w_id = w AND o_d_id = d AND o_id = oldest RETURNING o_c_id INTO buyer;
    WITH delivered AS (UPDATE order_line SET ol_delivery_d = now() WHERE ol_w_id = w AND ol_d_id = d AND ol_o_id = oldest RETURNING ol_amount)
      SELECT sum(ol_amount) INTO amount FROM delivered;
    UPDATE customer SET c_balance = c_balance + amount, c_delivery_cnt = c_delivery_cnt + 1 WHERE c_w_id = w AND c_d_id = d AND c_id = buyer;
  END LOOP;
END $$;

CREATE FUNCTION stock_level(w int, d int, threshold int) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  coming int := (SELECT d_next_o_id FROM district WHERE d_w_id = w AND d_id = d);
BEGIN
  RETURN (SELECT count(*) FROM stock WHERE s_w_id = w AND s_quantity < threshold AND s_i_id = ANY (ARRAY(
    SELECT ol_i_id FROM order_line WHERE ol_w_id = w AND ol_d_id = d AND ol_o_id BETWEEN coming - 20 AND coming - 1)));
END $$;
