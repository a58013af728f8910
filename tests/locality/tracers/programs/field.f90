! A module's array and an allocated one, with known accesses.
module physics
  real(8), volatile :: pressure(4000)
contains
  subroutine Relax(flux)
    real(8), volatile :: flux(4000)
    do i = 1, 4000
      flux(i) = pressure(i)
    end do
  end subroutine
end module

program field
  use physics
  real(8), allocatable :: flux(:)
  allocate(flux(4000))
  call Relax(flux)
end program
