program blocks
  real(8) :: u(3000), w(1000)
  common /fields/ u, w
  do i = 1, 3000
    u(i) = 1
  end do
  do i = 1, 1000
    w(i) = 2
  end do
end program
