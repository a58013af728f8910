use std::hint::black_box;

fn main() {
    let mut prices = vec![0u64; black_box(1500)]; // prices
    let mut counts = vec![0u32; black_box(4000)]; // counts
    prices.iter_mut().for_each(|slot| unsafe { std::ptr::write_volatile(slot, 1) });
    counts.iter_mut().for_each(|slot| unsafe { std::ptr::write_volatile(slot, 2) });
    black_box(&mut prices).sort(); // sorts
}
