// The area "Reports".
