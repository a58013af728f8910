// A trait's method, which writes 3,000 words.
trait Kernel {
    fn run(&mut self);
}
struct Grid<T>(Vec<T>);

impl<T: Default> Kernel for Grid<T> {
    #[inline(never)]
    fn run(&mut self) {
        for cell in self.0.iter_mut() {
            unsafe { std::ptr::write_volatile(cell, T::default()) }
        }
    }
}

fn main() {
    std::hint::black_box(&mut Grid(vec![1u64; 3000])).run();
}
