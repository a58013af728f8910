! The product of product.c, whose slow walk is along a row here.
program product
  integer, parameter :: n = 256, rows = 32
  real(8), allocatable :: left(:, :), right(:, :)
  real(8) :: total = 0
  allocate(left(n, n))
  allocate(right(n, n))
  call random_number(left)
  call random_number(right)
  do i = 1, rows
    do j = 1, n
      do k = 1, n
        total = total + left(k, i) * right(j, k) ! worst
      end do
    end do
  end do
  print *, total
end program
